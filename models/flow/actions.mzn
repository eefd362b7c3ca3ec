% Departures and arrivals, counted by the period in which they start.

set of int: Host;
int: unlimited;

% The last period has no end.
set of int: Period;
array[Period] of int: period_start;
Period: last = max(Period);

% A stream is VMs that count as alike on their way. Those that are to be stopped or suspended hold no room after `until`.
set of int: Stream;
array[Stream] of int: stream_until;

% A departure is the migrations of some of a host's VMs. If it takes guests, VMs that came there may move on with it.
set of int: Departure;
array[Host] of set of Departure: departures_from;
array[Departure] of Stream: departure_stream;
array[Departure] of int: departure_seconds;
array[Departure] of int: departure_size;
array[Departure] of int: departure_until;
array[Departure] of bool: departure_is_forced;
array[Departure] of bool: departure_takes_guests;

enum Way = {Migration, Start, LocalResume, RemoteResume};
set of int: Arrival;
array[Host] of set of Arrival: arrivals_on;
array[Arrival] of Stream: arrival_stream;
array[Arrival] of Way: arrival_way;
array[Arrival] of int: arrival_seconds;
array[Arrival] of int: arrival_most;

array[Departure, Period] of int: most_leaving;
array[Arrival, Period] of int: most_arriving;

array[Departure, Period] of var int: leaving :: add_to_output = array2d(Departure, Period,
  [if most > 0 then let { var 0..most: vms } in vms else 0 endif | most in most_leaving]);
array[Arrival, Period] of var int: arriving :: add_to_output = array2d(Arrival, Period,
  [if most > 0 then let { var 0..most: vms } in vms else 0 endif | most in most_arriving]);

% For an action of each duration, and each period, the last period in which it can start and be over before that one is.
array[int] of int: durations = set2array(array2set(departure_seconds ++ arrival_seconds));
array[int, Period] of int: over_by = array2d(index_set(durations), Period,
  [if period = last then last else sum(other in Period)(period_start[other] + seconds < period_start[period + 1]) endif
  | seconds in durations, period in Period]);
array[Departure] of int: departure_duration = [arg_max([each = seconds | each in durations]) | seconds in departure_seconds];
array[Arrival] of int: arrival_duration = [arg_max([each = seconds | each in durations]) | seconds in arrival_seconds];

function var int: left(Departure: departure) = sum(period in Period)(leaving[departure, period]);
function var int: arrived(Arrival: arrival) = sum(period in Period)(arriving[arrival, period]);
function var int: departure_cost(Departure: departure) =
  sum(period in Period)((period_start[period] + departure_seconds[departure]) * leaving[departure, period]);

% Every migration that leaves a host reaches one.
array[Stream] of set of Departure: stream_departures =
  [{departure | departure in Departure where departure_stream[departure] = stream} | stream in Stream];
array[Stream, Way] of set of Arrival: stream_arrivals = array2d(Stream, Way,
  [{arrival | arrival in Arrival where arrival_stream[arrival] = stream /\ arrival_way[arrival] = way}
  | stream in Stream, way in Way]);

constraint forall(stream in Stream, period in Period)(
  sum(departure in stream_departures[stream])(leaving[departure, period]) =
  sum(arrival in stream_arrivals[stream, Migration])(arriving[arrival, period]));

% On a host that VMs have a reason to leave, they must not be their own arrivals.
set of Host: Troubled;

constraint forall(stream in Stream where Troubled != {})(
  let {
    var 0..max([0] ++ [arrival_most[arrival] | arrival in stream_arrivals[stream, Migration]]): migrations;
    constraint migrations = sum(departure in stream_departures[stream])(left(departure));
  } in
  forall(host in Troubled, arrival in stream_arrivals[stream, Migration] intersect arrivals_on[host])(
    arrived(arrival) + sum(departure in stream_departures[stream] intersect departures_from[host])(left(departure)) <= migrations));

% Every VM that is to start or resume does so.
array[Stream] of int: stream_starts;
array[Stream] of int: stream_resumes;

constraint forall(stream in Stream)(
  sum(arrival in stream_arrivals[stream, Start])(arrived(arrival)) = stream_starts[stream] /\
  sum(arrival in stream_arrivals[stream, LocalResume] union stream_arrivals[stream, RemoteResume])(arrived(arrival))
    = stream_resumes[stream]);

constraint forall(arrival in Arrival where arrival_way[arrival] = LocalResume)(arrived(arrival) <= arrival_most[arrival]);

% Only VMs that are on a host leave it. One that starts, or resumes from afar, would do better to go straight to its last host.
constraint forall(departure in Departure where not departure_takes_guests[departure])(
  if departure_is_forced[departure] then left(departure) = departure_size[departure]
  else left(departure) <= departure_size[departure] endif);

% A host with more VMs of a stream than this is unlikely to run out on the way, and is held to their number only at the end.
int: few = 2;

constraint forall(host in Host, departure in departures_from[host] where departure_takes_guests[departure])(
  let {
    set of Arrival: guests = {arrival | arrival in arrivals_on[host]
      where arrival_stream[arrival] = departure_stream[departure] /\ arrival_way[arrival] in {Migration, LocalResume}};
  } in
  forall(period in if departure_size[departure] > few then last..last else Period endif where most_leaving[departure, period] > 0 \/ period = last)(
    sum(earlier in 1..period)(leaving[departure, earlier]) <= departure_size[departure] +
    sum(arrival in guests, earlier in 1..over_by[arrival_duration[arrival], period])(arriving[arrival, earlier])));
