% VMs that must end together, and VMs that must end apart.

% `gather`, `among` and `within`: the VMs of a gathering end in one group of hosts, its home.
set of int: Gathering;
array[Gathering] of set of Vm: gathering_vms;
array[Gathering] of Partition: gathering_partition;

array[Gathering, Group] of var bool: is_home;

constraint forall(gathering in Gathering)(
  let {
    Partition: partition = gathering_partition[gathering];
    set of Candidate: candidates = candidates_for(gathering_vms[gathering]);
  } in
  sum(group in Group)(is_home[gathering, group]) = 1 /\
  forall(candidate in candidates)(
    let { int: group = group_of[partition, candidate_place[candidate]] } in
    taken_only_if({candidate}, if group = no_group then false else is_home[gathering, group] endif)));

% `spread`, `split` and `lonely`: no group of hosts ends with VMs from two sides of a separation.
set of int: Separation;
set of int: Side;
array[Separation] of set of Side: separation_sides;
array[Separation] of Partition: separation_partition;
array[Side] of set of Vm: side_vms;

array[Side] of set of Candidate: side_candidates = [candidates_for(side_vms[side]) | side in Side];

% 1 if a VM ends in `candidates`. It may be 1 otherwise too, which only ever makes a constraint harder to meet.
function var int: occupied(set of Candidate: candidates) =
  if card(candidates) = 1 /\ candidate_size[min(candidates)] = 1 then taken[min(candidates)]
  else let { var bool: in_use; constraint taken_only_if(candidates, in_use) } in bool2int(in_use) endif;

constraint forall(separation in Separation, group in Group)(
  let {
    set of Candidate: here = group_candidates[separation_partition[separation], group];
    set of Side: rivals = {side | side in separation_sides[separation] where side_candidates[side] intersect here != {}};
  } in
  if card(rivals) > 1 then sum(side in rivals)(occupied(side_candidates[side] intersect here)) <= 1 else true endif);
