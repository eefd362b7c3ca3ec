% What must hold once the plan is done. Both models keep to it, and every constraint here is linear.

include "cluster.mzn";
include "end-state/capacity.mzn";
include "end-state/power.mzn";
include "end-state/affinity.mzn";
include "end-state/failover.mzn";
include "end-state/preferences.mzn";

% A berth is a place where a VM may end: a host to run on, or a store for the image of a VM that is to be suspended.
% Rules about one VM and one host, such as `ban`, `fence` and `drain`, have already ruled the other places out.
% In the placement model one berth may serve several VMs that are alike, and `berth_vm` stands for them all.
set of int: Berth;
array[Berth] of Vm: berth_vm;
array[Berth] of Place: berth_place;
array[Berth] of int: berth_size;  % how many VMs it serves
array[Measure, Berth] of int: berth_amount;  % the least that one of them holds there
array[Vm] of set of Berth: berths_of;
array[Place] of set of Berth: berths_at;

% How many VMs end in each berth. Each model defines this in its own way.
array[Berth] of var int: taken;

set of Berth: RunningBerth = {berth | berth in Berth where will_run(berth_vm[berth])};

function set of Berth: berths_on(set of Place: hosts) =
  array_union(host in hosts)(berths_at[host]) intersect RunningBerth;

function set of Berth: berths_for(set of Vm: vms) =
  array_union(vm in vms)(berths_of[vm]) intersect RunningBerth;

array[Partition, Group] of set of Berth: group_berths = array2d(Partition, Group,
  [berths_on(group_hosts[partition, group]) | partition in Partition, group in Group]);

% No VM ends in `berths` unless `allowed`.
predicate taken_only_if(set of Berth: berths, var bool: allowed) =
  forall(berth in berths)(taken[berth] <= berth_size[berth] * allowed);
