% Waits that an end state makes unavoidable, whatever the schedule. They tighten the bound on cost, and steer the
% model towards end states that are quick to reach.

% Waiting for a host to be powered on.
array[Berth] of int: berth_power_seconds;

% Waiting for room. Before a checkpoint, only the VMs that are quick enough can have left a host. The arrivals that
% start by then must fit beside the rest, and each of the others has waited since the host's previous checkpoint.
set of int: Checkpoint;
array[Checkpoint] of int: checkpoint_seconds;
array[Checkpoint] of set of Berth: checkpoint_arrivals;
array[Checkpoint] of set of Berth: checkpoint_quick;  % staying put, for VMs that could have left by then
array[Checkpoint] of set of Berth: checkpoint_slow;  % staying put, for the others
array[Checkpoint, Measure] of int: checkpoint_room;  % if every quick VM leaves, and every slow one stays

function var int: late_arrivals(Checkpoint: checkpoint) =
  let {
    array[int] of Berth: arrivals = set2array(checkpoint_arrivals[checkpoint]);
    array[index_set(arrivals)] of var int: early = [let { var 0..berth_size[berth]: vms } in vms | berth in arrivals];
    % A host may stay overloaded for as long as nothing arrives.
    var bool: admits;
    constraint forall(i in index_set(arrivals))(
      early[i] <= taken[arrivals[i]] /\ early[i] <= berth_size[arrivals[i]] * admits);
    constraint forall(measure in Measure where checkpoint_room[checkpoint, measure] < unlimited)(
      let {
        var int: residents =
          sum(berth in checkpoint_quick[checkpoint])(resting(measure, berth_vm[berth]) * taken[berth]) +
          sum(berth in checkpoint_slow[checkpoint])(
            (amount_now[measure, berth_vm[berth]] - resting(measure, berth_vm[berth])) * (berth_size[berth] - taken[berth]));
        int: excess = max(0, ub(residents) - checkpoint_room[checkpoint, measure]);
      } in
      residents + sum(i in index_set(arrivals))(berth_amount[measure, arrivals[i]] * early[i])
        <= checkpoint_room[checkpoint, measure] + excess * (1 - admits));
  } in
  sum(i in index_set(arrivals))(taken[arrivals[i]] - early[i]);

% Waiting for a slot, under a limit on simultaneous migrations. A queue holds the VMs that take at least so many
% seconds to migrate. The first `slots` of those that leave do not wait, the next `slots` wait one turn, and so on.
set of int: Queue;
array[Queue] of int: queue_slots;
array[Queue] of int: queue_size;
array[Queue] of set of Berth: queue_stays;
array[Queue] of int: queue_turn_seconds;  % beyond the turn of the queue of quicker VMs that includes this one

function var int: turns_waited(Queue: queue) =
  let {
    int: slots = queue_slots[queue];
    var int: leavers = queue_size[queue] - sum(berth in queue_stays[queue])(taken[berth]);
    var 0..queue_size[queue] * queue_size[queue] div slots: turns;
    constraint forall(round in 1..queue_size[queue] div slots)(
      turns >= round * leavers - slots * round * (round + 1) div 2);
  } in turns;

% One action can wait for a slot and for room at the same time, so the two totals do not add up.
var int: waiting_seconds = max(
  sum(berth in Berth where berth_power_seconds[berth] > 0)(berth_power_seconds[berth] * taken[berth]) +
    sum(checkpoint in Checkpoint)(checkpoint_seconds[checkpoint] * late_arrivals(checkpoint)),
  sum(queue in Queue)(queue_turn_seconds[queue] * turns_waited(queue)));
