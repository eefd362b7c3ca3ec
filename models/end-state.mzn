% What must hold once the plan is done. The schedule and placement models keep to it. Every constraint here is linear.

include "cluster.mzn";
include "end-state/capacity.mzn";
include "end-state/power.mzn";
include "end-state/affinity.mzn";
include "end-state/failover.mzn";
include "end-state/preferences.mzn";
include "end-state/soft-rules.mzn";
include "end-state/balance.mzn";

% A candidate is a place where a VM may end: a host to run on, or a store for the image of a VM that is to be suspended.
% Rules about one VM and one host, such as `ban`, `fence` and `drain`, have already ruled the other places out.
% In the placement model one candidate may serve several VMs that are alike, and `candidate_vm` stands for them all.
set of int: Candidate;
array[Candidate] of Vm: candidate_vm;
array[Candidate] of Place: candidate_place;
array[Candidate] of int: candidate_size;  % how many VMs it serves
array[Measure, Candidate] of int: candidate_amount;  % the least that one of them holds there
array[Vm] of set of Candidate: candidates_of;
array[Place] of set of Candidate: candidates_at;

% How many VMs end in each candidate. Each model defines this in its own way.
array[Candidate] of var int: taken;

set of Candidate: RunningCandidate = {candidate | candidate in Candidate where will_run(candidate_vm[candidate])};

function set of Candidate: candidates_on(set of Place: hosts) =
  array_union(host in hosts)(candidates_at[host]) intersect RunningCandidate;

function set of Candidate: candidates_for(set of Vm: vms) =
  array_union(vm in vms)(candidates_of[vm]) intersect RunningCandidate;

array[Partition, Group] of set of Candidate: group_candidates = array2d(Partition, Group,
  [candidates_on(group_hosts[partition, group]) | partition in Partition, group in Group]);

% No VM ends in `candidates` unless `allowed`.
predicate taken_only_if(set of Candidate: candidates, var bool: allowed) =
  forall(candidate in candidates)(taken[candidate] <= candidate_size[candidate] * allowed);
