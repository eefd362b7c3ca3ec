% Soft rules over several VMs. Each breach at the end adds the rule's penalty to the score.
% Soft rules about one VM and one host are in `candidate_penalty`.
%
% Each count of breaches is only bounded from below. The score is minimised, so the count comes to rest on that bound.

function var int: vms_in(set of Candidate: candidates) = sum(candidate in candidates)(taken[candidate]);

% At least `amount`, and never negative.
function var int: at_least(array[int] of var int: amounts) :: promise_total =
  let {
    var 0..max([0] ++ [ub(amount) | amount in amounts]): count;
    constraint forall(amount in amounts)(count >= amount);
  } in count;

% A soft gathering is breached by each of its VMs that is outside its fullest group.
set of int: SoftGathering;
array[SoftGathering] of set of Vm: soft_gathering_vms;
array[SoftGathering] of Partition: soft_gathering_partition;
array[SoftGathering] of int: penalty_per_stray;

function var int: strays(set of Vm: vms, Partition: partition) =
  let {
    array[Group] of var 0..1: is_chosen;
    constraint sum(is_chosen) = 1;
  } in
  sum(vm in vms where will_run(vm))(
    let {
      set of int: groups = {group_of[partition, candidate_place[candidate]] | candidate in candidates_of[vm]} diff {no_group};
    } in
    1 - sum(group in groups)(
      let {
        var 0..1: is_at_home;
        constraint is_at_home <= is_chosen[group];
        constraint is_at_home <= vms_in(candidates_of[vm] intersect group_candidates[partition, group]);
      } in is_at_home));

% A soft separation is breached by each pair of VMs from two of its sides that share a group.
set of int: SoftSeparation;
set of int: SoftSide;
array[SoftSeparation] of set of SoftSide: soft_separation_sides;
array[SoftSeparation] of Partition: soft_separation_partition;
array[SoftSeparation] of int: penalty_per_pair;
array[SoftSide] of set of Vm: soft_side_vms;

function var int: rival_pairs(set of SoftSide: sides, set of Candidate: here) =
  let {
    array[int] of set of Candidate: camps =
      [camp | side in sides, camp in [candidates_for(soft_side_vms[side]) intersect here] where camp != {}];
    array[int] of set of Vm: members = [{candidate_vm[candidate] | candidate in camp} | camp in camps];
  } in
  if length(camps) < 2 then 0
  % Where all are rivals, n VMs make n(n-1)/2 pairs. That is convex, and these lines through its points give it exactly.
  elseif forall(vms in members)(card(vms) = 1) then
    let { var int: present = vms_in(array_union(camps)) } in
    at_least([k * present - (k * (k + 1)) div 2 | k in 1..length(camps) - 1])
  % Otherwise each VM that is here counts its rivals in later camps.
  else
    sum(camp in 1..length(camps) - 1, vm in members[camp])(
      let { int: most = sum(later in camp + 1..length(camps))(card(members[later])) } in
      at_least([vms_in(array_union(later in camp + 1..length(camps))(camps[later]))
                - most * (1 - vms_in(candidates_of[vm] intersect here))]))
  endif;

% A ceiling is breached by each step, or part of one, by which its hosts' load exceeds its room.
% The load is in its measure's unit, which holds `ceiling_scale` of what the room and the step are in.
set of int: Ceiling;
array[Ceiling] of Measure: ceiling_measure;
array[Ceiling] of set of Place: ceiling_hosts;
array[Ceiling] of int: ceiling_scale;
array[Ceiling] of int: ceiling_room;
array[Ceiling] of int: ceiling_step;
array[Ceiling] of int: penalty_per_step;

function var int: steps_over(Ceiling: ceiling) =
  let {
    var int: excess =
      ceiling_scale[ceiling] * final_load(ceiling_measure[ceiling], candidates_on(ceiling_hosts[ceiling])) - ceiling_room[ceiling];
    var 0..max(0, ub(excess) div ceiling_step[ceiling] + 1): steps;
    constraint ceiling_step[ceiling] * steps >= excess;
  } in steps;

var int: soft_rule_penalty =
  sum(gathering in SoftGathering)(
    penalty_per_stray[gathering] * strays(soft_gathering_vms[gathering], soft_gathering_partition[gathering])) +
  sum(separation in SoftSeparation, group in Group)(
    penalty_per_pair[separation] *
    rival_pairs(soft_separation_sides[separation], group_candidates[soft_separation_partition[separation], group])) +
  sum(ceiling in Ceiling)(penalty_per_step[ceiling] * steps_over(ceiling));
