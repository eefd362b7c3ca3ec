% `nPlusOne`: if any one guarded host failed, its VMs could restart on the others.

set of Place: Guarded;
array[Vm] of set of Place: refuges;  % the hosts on which each VM would be allowed to restart
set of Measure: Resource;  % failover keeps to the hosts' own capacities, and not to rules' limits
array[Measure, Place] of int: capacity;

predicate survives_failure_of(Place: failed) =
  let {
    array[int] of Candidate: lost = [candidate | candidate in candidates_on({failed})];
    array[index_set(lost), Place] of var int: restarted = array2d(index_set(lost), Place,
      [if refuge != failed /\ refuge in refuges[candidate_vm[candidate]]
       then let { var 0..candidate_size[candidate]: count } in count else 0 endif
      | candidate in lost, refuge in Place]);
  } in
  forall(i in index_set(lost))(sum(refuge in Place)(restarted[i, refuge]) = taken[lost[i]]) /\
  forall(i in index_set(lost), refuge in Place where may_end_off[refuge])(
    restarted[i, refuge] <= candidate_size[lost[i]] * powered[refuge]) /\
  forall(refuge in array_union(candidate in lost)(refuges[candidate_vm[candidate]]) diff {failed}, resource in Resource)(
    final_load(resource, candidates_on({refuge}))
      + sum(i in index_set(lost))(candidate_amount[resource, lost[i]] * restarted[i, refuge])
      <= capacity[resource, refuge]);

constraint forall(host in Guarded where candidates_on({host}) != {})(survives_failure_of(host));
