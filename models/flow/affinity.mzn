% Rules between VMs that the start breaks. Each of these VMs has a departure of its own.

% Of the camps of a rivalry, only one may stay where it is.
set of int: Rivalry;
set of int: Camp;
array[Rivalry] of set of Camp: rivalry_camps;
array[Camp] of set of Departure: camp_departures;

function var int: stays(Camp: camp) =
  if card(camp_departures[camp]) = 1 then 1 - left(min(camp_departures[camp]))
  else
    let { var 0..1: remains; constraint forall(departure in camp_departures[camp])(remains + left(departure) >= 1) } in remains
  endif;

constraint forall(rivalry in Rivalry)(sum(camp in rivalry_camps[rivalry])(stays(camp)) <= 1);

% The VMs of a gathering end on one host, its home. Those that are not there leave, and as many of their streams arrive.
set of int: Gathering;
set of int: Member;
array[Member] of Gathering: member_gathering;
array[Member] of Departure: member_departure;
array[Member] of Host: member_host;

array[Gathering, Host] of var 0..1: is_home :: add_to_output;

constraint forall(gathering in Gathering)(sum(host in Host)(is_home[gathering, host]) = 1);

constraint forall(member in Member)(
  left(member_departure[member]) + is_home[member_gathering[member], member_host[member]] >= 1);

constraint forall(stream in Stream,
    members in [{member | member in Member where departure_stream[member_departure[member]] = stream}] where members != {},
    host in Host)(
  sum(member in members)(is_home[member_gathering[member], host]) +
  sum(member in members where member_host[member] = host)(left(member_departure[member]) - 1)
    <= sum(arrival in stream_arrivals[stream, Migration] intersect arrivals_on[host])(arrived(arrival)));

% A visit takes a member straight to the host of another, which is the likeliest home. It leaves and arrives in one period.
set of int: Visit;
array[Visit] of Member: visit_member;
array[Visit] of Host: visit_host;
array[Visit] of Arrival: visit_arrival;
array[Member] of set of Visit: member_visits;

array[Visit, Period] of var 0..1: visiting;
array[Member] of var 0..1: pivots;

constraint forall(visit in Visit, member in [visit_member[visit]])(
  sum(period in Period)(visiting[visit, period]) + pivots[member] >= is_home[member_gathering[member], visit_host[visit]]);

constraint forall(member in Member where member_visits[member] != {}, period in Period)(
  sum(visit in member_visits[member])(visiting[visit, period]) <= leaving[member_departure[member], period]);

constraint forall(arrival in array2set(visit_arrival), visits in [{visit | visit in Visit where visit_arrival[visit] = arrival}], period in Period)(
  sum(visit in visits)(visiting[visit, period]) <= arriving[arrival, period]);

constraint forall(stream in Stream)(
  sum(member in Member where departure_stream[member_departure[member]] = stream)(pivots[member]) <=
  sum(departure in stream_departures[stream] where departure_takes_guests[departure])(left(departure)));
