% Waits that an end state makes unavoidable, whatever the schedule. They tighten the bound on cost, and steer the
% model towards end states that are quick to reach.

% Waiting for a host to be powered on.
array[Candidate] of int: candidate_power_seconds;

% Waiting for room. Before a departure time, only the VMs that are quick enough can have left a host. The arrivals that
% start by then must fit beside the rest, and each of the others has waited since the host's previous departure time.
set of int: DepartureTime;
array[DepartureTime] of int: departure_seconds;
array[DepartureTime] of set of Candidate: departure_arrivals;
array[DepartureTime] of set of Candidate: departure_quick;  % staying put, for VMs that could have left by then
array[DepartureTime] of set of Candidate: departure_slow;  % staying put, for the others
array[DepartureTime, Measure] of int: departure_room;  % if every quick VM leaves, and every slow one stays

function var int: late_arrivals(DepartureTime: time) =
  let {
    array[int] of Candidate: arrivals = set2array(departure_arrivals[time]);
    array[index_set(arrivals)] of var int: early = [let { var 0..candidate_size[candidate]: vms } in vms | candidate in arrivals];
    % A host may stay overloaded for as long as nothing arrives.
    var bool: admits;
    constraint forall(i in index_set(arrivals))(
      early[i] <= taken[arrivals[i]] /\ early[i] <= candidate_size[arrivals[i]] * admits);
    constraint forall(measure in Measure where departure_room[time, measure] < unlimited)(
      let {
        var int: residents =
          sum(candidate in departure_quick[time])(resting(measure, candidate_vm[candidate]) * taken[candidate]) +
          sum(candidate in departure_slow[time])(
            (amount_now[measure, candidate_vm[candidate]] - resting(measure, candidate_vm[candidate])) * (candidate_size[candidate] - taken[candidate]));
        int: excess = max(0, ub(residents) - departure_room[time, measure]);
      } in
      residents + sum(i in index_set(arrivals))(candidate_amount[measure, arrivals[i]] * early[i])
        <= departure_room[time, measure] + excess * (1 - admits));
  } in
  sum(i in index_set(arrivals))(taken[arrivals[i]] - early[i]);

% Waiting for a slot, under a limit on simultaneous migrations. A queue holds the VMs that take at least so many
% seconds to migrate. The first `slots` of those that leave do not wait, the next `slots` wait one turn, and so on.
set of int: Queue;
array[Queue] of int: queue_slots;
array[Queue] of int: queue_size;
array[Queue] of set of Candidate: queue_stays;
array[Queue] of int: queue_turn_seconds;  % beyond the turn of the queue of quicker VMs that includes this one

function var int: turns_waited(Queue: queue) =
  let {
    int: slots = queue_slots[queue];
    var int: leavers = queue_size[queue] - sum(candidate in queue_stays[queue])(taken[candidate]);
    var 0..queue_size[queue] * queue_size[queue] div slots: turns;
    constraint forall(round in 1..queue_size[queue] div slots)(
      turns >= round * leavers - slots * round * (round + 1) div 2);
  } in turns;

% One action can wait for a slot and for room at the same time, so the two totals do not add up.
var int: waiting_seconds = max(
  sum(candidate in Candidate where candidate_power_seconds[candidate] > 0)(candidate_power_seconds[candidate] * taken[candidate]) +
    sum(time in DepartureTime)(departure_seconds[time] * late_arrivals(time)),
  sum(queue in Queue)(queue_turn_seconds[queue] * turns_waited(queue)));
