% The cluster and the goal, as the schedule and placement models see them.
%
% A model may be given only part of a cluster. Whatever the VMs outside it hold has then been taken off the room
% that the data gives.

enum Objective = {Cost, Makespan, Migrations, Balance};
Objective: objective;

% Places are hosts, and shared stores of images. A store runs no VM and is always powered.
set of int: Place;
int: nowhere = 0;

enum State = {Waiting, Running, Sleeping, Terminated};
set of int: Vm;
array[Vm] of State: state;
array[Vm] of State: wanted;
array[Vm] of int: origin;  % its host if it runs, the place of its image if it sleeps, or else nowhere
array[Vm] of int: image_size;

test runs(Vm: vm) = state[vm] = Running;
test will_run(Vm: vm) = wanted[vm] = Running;
test changes_state(Vm: vm) = state[vm] != wanted[vm];
test starts_running(Vm: vm) = not runs(vm) /\ will_run(vm);
test suspends(Vm: vm) = runs(vm) /\ wanted[vm] = Sleeping;
test resumes(Vm: vm) = state[vm] = Sleeping /\ will_run(vm);

% A measure is anything that VMs use up: CPU, memory, a named resource, or one for each VM.
% A VM holds its present amount on its origin, and its next amount wherever it arrives.
set of int: Measure;
array[Measure, Vm] of int: amount_now;
array[Measure, Vm] of int: amount_next;

% A VM that stays put shrinks at once, and grows only when the plan is done.
function int: resting(Measure: measure, Vm: vm) = min(amount_now[measure, vm], amount_next[measure, vm]);

% More room than any VMs could fill.
int: unlimited;

% A pool is the room for one measure on one host or, under a rule, on several hosts taken together.
set of int: Pool;
array[Pool] of Measure: pool_measure;
array[Pool] of set of Place: pool_hosts;

% A partition divides the hosts into groups, such as racks. In the first, each host is a group of its own.
set of int: Partition;
set of int: Group = Place;
int: no_group = 0;
array[Partition, Place] of int: group_of;
array[Partition, Group] of set of Place: group_hosts = array2d(Partition, Group,
  [{host | host in Place where group_of[partition, host] = group} | partition in Partition, group in Group]);

% Hosts behind the same network links form a segment.
set of int: Segment;
array[Place] of Segment: segment_of;
