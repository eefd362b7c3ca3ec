% Barriers, and rules about order and clock time.

%% Jobs

set of int: Job;
array[Job] of set of Vm: job_vms;
array[Vm] of int: job_of;  % or 0

% A job is paused as a whole, so its suspends start together.
constraint forall(job in Job)(
  let { set of Vm: paused = {vm | vm in job_vms[job] where suspends(vm)} } in
  forall(vm in paused)(change_start[vm] = change_start[min(paused)]));

% A job is unpaused as a whole, so none of its resumed VMs runs before they are all restored.
array[Job] of var int: unpaused = [max([0] ++ [change_end[vm] | vm in job_vms[job] where resumes(vm)]) | job in Job];

array[Vm] of var int: change_done =
  [if resumes(vm) /\ job_of[vm] in Job then unpaused[job_of[vm]] else change_end[vm] endif | vm in Vm];

%% `after`, `seq` and `precedence`

% A sequence is a run of stages. The actions of each stage end before those of every later one start.
set of int: Sequence;
set of int: Stage;
array[Sequence] of set of Stage: sequence_stages;
array[Sequence] of bool: orders_migrations;
array[Sequence] of bool: orders_changes;  % of state
array[Stage] of set of Vm: stage_vms;

constraint forall(sequence in Sequence)(
  let {
    set of Stage: stages = sequence_stages[sequence];
    array[stages] of var Time: over;
  } in
  forall(stage in stages)(
    let { var int: opens = if stage = min(stages) then 0 else over[stage - 1] endif } in
    let {
      set of Vm: migrating = if orders_migrations[sequence] then stage_vms[stage] else {} endif;
      set of Vm: changing = if orders_changes[sequence] then stage_vms[stage] else {} endif;
    } in
    over[stage] = max([opens] ++ [migration_end[vm, Last] | vm in migrating] ++ [change_done[vm] | vm in changing]) /\
    forall(vm in migrating, leg in Migration)(migrates[vm, leg] -> opens <= migration_start[vm, leg]) /\
    forall(vm in changing where changes_state(vm))(opens <= change_start[vm])));

%% `noDelay` and `deadline`

array[Vm] of int: latest_start;
array[Vm] of int: latest_end;

constraint forall(vm in Vm where min(latest_start[vm], latest_end[vm]) < horizon)(
  change_start[vm] <= latest_start[vm] /\ migration_start[vm, Last] <= latest_start[vm] /\
  change_end[vm] <= latest_end[vm] /\ migration_end[vm, Last] <= latest_end[vm]);

%% `sync`

% A convoy's migrations switch over at one time: at their end or, with post-copy, at their start.
set of int: Convoy;
array[Convoy] of set of Vm: convoy_vms;
array[Convoy] of set of Vm: convoy_post_copy;

array[Convoy] of var Time: switchover;

constraint forall(convoy in Convoy, vm in convoy_vms[convoy], leg in Migration)(
  migrates[vm, leg] ->
    switchover[convoy] = if vm in convoy_post_copy[convoy] then migration_start[vm, leg] else migration_end[vm, leg] endif);
