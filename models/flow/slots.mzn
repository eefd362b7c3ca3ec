% The limit on a host's simultaneous migrations, at the end of each period.

int: slots;

constraint forall(host in Host, period in 1..last - 1 where slots < unlimited)(
  sum(departure in departures_from[host], earlier in over_by[departure_duration[departure], period] + 1..period)(
    leaving[departure, earlier]) +
  sum(arrival in arrivals_on[host] where arrival_way[arrival] = Migration,
      earlier in over_by[arrival_duration[arrival], period] + 1..period)(arriving[arrival, earlier])
    <= slots);

% Periods hide the waits within them. Where many VMs leave, the positions in the host's queue show those.
set of int: Line;
array[Line] of Host: line_host;

array[Line] of int: line_least_cost;  % of the cheapest departures that mend the host, with their waits

function var int: unseen_wait(Line: line) =
  let {
    set of Departure: departures = departures_from[line_host[line]];
    array[int] of int: lengths = [0] ++ set2array({departure_seconds[departure] | departure in departures});
    var 0..max(0, cost_limit): seconds;
    constraint seconds + sum(departure in departures)(departure_cost(departure)) >= line_least_cost[line];
    constraint seconds + sum(departure in departures, period in Period)(period_start[period] * leaving[departure, period]) >=
      sum(at in 2..length(lengths))((lengths[at] - lengths[at - 1]) *
        let { set of Departure: slow = {departure | departure in departures where departure_seconds[departure] >= lengths[at]} } in
        turns_waited(sum(departure in slow)(left(departure)), sum(departure in slow)(departure_size[departure])));
  } in seconds;

function var int: turns_waited(var int: length, int: most) =
  let {
    var 0..most * (most + ub(length)): turns;
    constraint forall(round in 1..most div slots)(turns >= round * length - slots * round * (round + 1) div 2);
  } in turns;
