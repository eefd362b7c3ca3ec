% Each VM's actions, and the hosts that they take it through.
%
% While a VM runs, its route has up to three legs:
%
%      start or resume            migrate             migrate            stop or suspend
%     ----------------->  First  --------->  Pivot  --------->  Last  ------------------->
%
% A VM that already runs is on its first host from the outset, and one that keeps running stays on its last.
% A leg is skipped by staying on the host of the leg before. A single migration skips the pivot.

enum Leg = {First, Pivot, Last};
set of Leg: Migration = Pivot..Last;
function Leg: before(Leg: leg) = enum_prev(Leg, leg);

int: horizon;  % no action ends later
set of int: Time = 0..horizon;

array[Vm, Leg] of set of Place: may_visit;
array[Vm, Migration] of bool: may_skip;

array[Vm] of set of Place: may_store;
array[Vm] of int: local_seconds;  % of its change of state, with the image on the VM's own host
array[Vm] of int: remote_seconds;

% When each action may start. One that does not take place starts at 0.
array[Vm] of set of Time: change_window;
array[Vm, Migration] of set of Time: migration_window;

% A choice of its own at each call.
function var int: one_of(set of int: values) :: no_cse =
  if card(values) = 1 then min(values) else let { var values: value } in value endif;

function var int: either(var bool: condition, var int: yes, var int: no) =
  if is_fixed(condition) then if fix(condition) then yes else no endif else [no, yes][1 + condition] endif;

%% Where

array[Vm] of var int: first_host =
  [if runs(vm) \/ will_run(vm) then one_of(may_visit[vm, First]) else nowhere endif | vm in Vm];

function var int: next_host(Vm: vm, Leg: leg, var int: previous) =
  if may_visit[vm, leg] = {} then previous
  elseif may_skip[vm, leg] then one_of(may_visit[vm, First] union may_visit[vm, leg])
  else one_of(may_visit[vm, leg]) endif;

array[Vm] of var int: pivot_host = [next_host(vm, Pivot, first_host[vm]) | vm in Vm];
array[Vm] of var int: last_host = [next_host(vm, Last, pivot_host[vm]) | vm in Vm];

array[Vm, Leg] of var int: host_on :: add_to_output = array2d(Vm, Leg,
  [if leg = First then first_host[vm] elseif leg = Pivot then pivot_host[vm] else last_host[vm] endif
  | vm in Vm, leg in Leg]);

array[Vm, Migration] of var bool: migrates = array2d(Vm, Migration,
  [may_visit[vm, leg] != {} /\ host_on[vm, leg] != host_on[vm, before(leg)] | vm in Vm, leg in Migration]);

constraint forall(vm in Vm)(
  (migrates[vm, Pivot] -> migrates[vm, Last]) /\
  forall(leg in Migration, place in may_visit[vm, First] diff may_visit[vm, leg])(
    host_on[vm, leg] = place -> not migrates[vm, leg]));

array[Vm] of var int: image_store :: add_to_output =
  [if suspends(vm) then one_of(may_store[vm]) else nowhere endif | vm in Vm];

function var bool: takes_leg(Vm: vm, Leg: leg) = if leg = First then true else migrates[vm, leg] endif;

% Whether a leg is spent on `place`. Only a host that the VM may start from can be its host without being reached.
function var bool: visits(Vm: vm, Leg: leg, Place: place) =
  if not (place in may_visit[vm, leg]) then false
  elseif place in may_visit[vm, First] then takes_leg(vm, leg) /\ host_on[vm, leg] = place
  else host_on[vm, leg] = place endif;

function var bool: visits_any(Vm: vm, Leg: leg, set of Place: places) =
  exists(place in places intersect may_visit[vm, leg])(visits(vm, leg, place));

%% When

array[Vm] of var int: change_start :: add_to_output = [one_of(change_window[vm]) | vm in Vm];

array[Vm] of var int: change_end =
  [change_start[vm] +
     if suspends(vm) then either(image_store[vm] = host_on[vm, Last], local_seconds[vm], remote_seconds[vm])
     elseif resumes(vm) then either(host_on[vm, First] = origin[vm], local_seconds[vm], remote_seconds[vm])
     else local_seconds[vm] endif
  | vm in Vm];

array[Vm, Migration] of var int: migration_start :: add_to_output =
  array2d(Vm, Migration, [one_of(migration_window[vm, leg]) | vm in Vm, leg in Migration]);

array[Vm, Migration] of var int: migration_end = array2d(Vm, Migration,
  [migration_start[vm, leg] + migration_seconds(vm, leg) * migrates[vm, leg] | vm in Vm, leg in Migration]);

constraint forall(vm in Vm)(
  change_end[vm] <= horizon /\
  forall(leg in Migration where may_visit[vm, leg] != {})(
    migration_end[vm, leg] <= horizon /\ (migrates[vm, leg] \/ migration_start[vm, leg] <= 0)));

% One VM's actions follow each other.
constraint forall(vm in Vm)(
  migration_end[vm, Pivot] <= migration_start[vm, Last] /\
  if starts_running(vm) then
    forall(leg in Migration)(migrates[vm, leg] -> change_done[vm] <= migration_start[vm, leg])
  elseif changes_state(vm) then migration_end[vm, Last] <= change_start[vm]
  else true endif);

% A VM is on a host from the start of the action that brings it, until the end of the action that takes it away.
test is_arrival(Vm: vm, Leg: leg) = leg != First \/ starts_running(vm);

function var int: arrives(Vm: vm, Leg: leg) =
  if leg != First then migration_start[vm, leg] elseif starts_running(vm) then change_start[vm] else 0 endif;

array[Vm, Leg] of var int: leaves = array2d(Vm, Leg,
  [let { var int: for_good = if will_run(vm) then horizon else change_end[vm] endif } in
   if leg = Last then for_good
   elseif leg = Pivot then migration_end[vm, Last]
   else either(migrates[vm, Pivot], migration_end[vm, Pivot], either(migrates[vm, Last], migration_end[vm, Last], for_good))
   endif
  | vm in Vm, leg in Leg]);

array[Vm, Leg] of var 0..horizon: stay_seconds = array2d(Vm, Leg,
  [if may_visit[vm, leg] = {} then 0
   elseif leg = Last /\ will_run(vm) then horizon
   else leaves[vm, leg] - arrives(vm, leg) endif
  | vm in Vm, leg in Leg]);

array[Place] of set of Vm: visitors;  % the VMs that may run on each host at some time
