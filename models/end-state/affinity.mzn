% VMs that must end together, and VMs that must end apart.

% `gather`, `among` and `within`: the VMs of a gathering end in one group of hosts, its home.
set of int: Gathering;
array[Gathering] of set of Vm: gathering_vms;
array[Gathering] of Partition: gathering_partition;

array[Gathering, Group] of var bool: is_home;

constraint forall(gathering in Gathering)(
  let {
    Partition: partition = gathering_partition[gathering];
    set of Berth: berths = berths_for(gathering_vms[gathering]);
  } in
  sum(group in Group)(is_home[gathering, group]) = 1 /\
  forall(berth in berths)(
    let { int: group = group_of[partition, berth_place[berth]] } in
    taken_only_if({berth}, if group = no_group then false else is_home[gathering, group] endif)));

% `spread`, `split` and `lonely`: no group of hosts ends with VMs from two sides of a separation.
set of int: Separation;
set of int: Side;
array[Separation] of set of Side: separation_sides;
array[Separation] of Partition: separation_partition;
array[Side] of set of Vm: side_vms;

array[Side] of set of Berth: side_berths = [berths_for(side_vms[side]) | side in Side];

% 1 if a VM ends in `berths`. It may be 1 otherwise too, which only ever makes a constraint harder to meet.
function var int: occupied(set of Berth: berths) =
  if card(berths) = 1 /\ berth_size[min(berths)] = 1 then taken[min(berths)]
  else let { var bool: in_use; constraint taken_only_if(berths, in_use) } in bool2int(in_use) endif;

constraint forall(separation in Separation, group in Group)(
  let {
    set of Berth: here = group_berths[separation_partition[separation], group];
    set of Side: rivals = {side | side in separation_sides[separation] where side_berths[side] intersect here != {}};
  } in
  if card(rivals) > 1 then sum(side in rivals)(occupied(side_berths[side] intersect here)) <= 1 else true endif);
