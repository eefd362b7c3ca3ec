% Gatherings and separations that hold throughout the plan. They are tested at each arrival, so one that is broken at
% the start gets no worse on the way.

array[Gathering] of bool: gathering_throughout;
array[Separation] of bool: separation_throughout;

constraint forall(gathering in Gathering where gathering_throughout[gathering])(
  forall(vm in gathering_vms[gathering], leg in Leg where is_arrival(vm, leg), place in may_visit[vm, leg])(
    let { int: group = group_of[gathering_partition[gathering], place] } in
    visits(vm, leg, place) -> if group = no_group then false else is_home[gathering, group] endif));

function var int: group_on(Partition: partition, Vm: vm, Leg: leg) =
  if partition = 1 then host_on[vm, leg] else group_of[partition, host_on[vm, leg]] endif;

function set of int: groups_open(Partition: partition, Vm: vm, Leg: leg) =
  {group_of[partition, place] | place in may_visit[vm, leg]} diff {no_group};

% A migration inside a group is no arrival there.
function var bool: enters_group(Partition: partition, Vm: vm, Leg: leg) =
  group_on(partition, vm, leg) != no_group /\
  if leg = First then true else group_on(partition, vm, leg) != group_on(partition, vm, before(leg)) endif;

% When `vm` enters a group, `rival` has left it or is yet to come.
predicate keeps_clear_of(Partition: partition, Vm: vm, Vm: rival) =
  forall(leg in Leg where is_arrival(vm, leg), rival_leg in Leg
         where groups_open(partition, vm, leg) intersect groups_open(partition, rival, rival_leg) != {})(
    enters_group(partition, vm, leg) /\ takes_leg(rival, rival_leg) /\
      group_on(partition, vm, leg) = group_on(partition, rival, rival_leg)
    -> leaves[rival, rival_leg] <= arrives(vm, leg) \/ arrives(vm, leg) < arrives(rival, rival_leg));

constraint forall(separation in Separation where separation_throughout[separation])(
  forall(side, other in separation_sides[separation] where side != other,
         vm in side_vms[side], rival in side_vms[other])(
    keeps_clear_of(separation_partition[separation], vm, rival)));
