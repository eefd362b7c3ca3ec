% How long a migration takes on its path, and how many may be under way at once.

% The slowest link of a path sets the speed of a migration along it.
set of int: Speed;
array[Segment, Segment] of Speed: path_speed;
array[Vm, Speed] of int: seconds_at_speed;

function var int: source_segment(Vm: vm, Leg: leg) = segment_of[host_on[vm, before(leg)]];
function var int: target_segment(Vm: vm, Leg: leg) = segment_of[host_on[vm, leg]];

function var int: migration_seconds(Vm: vm, Leg: leg) =
  if card(Speed) = 1 \/ may_visit[vm, leg] = {} then seconds_at_speed[vm, 1]
  else seconds_at_speed[vm, path_speed[source_segment(vm, leg), target_segment(vm, leg)]] endif;

% The migrations of `vms` each take their share of `total` for as long as they last.
predicate migrations_share(array[int] of Vm: vms, array[int] of var int: shares, int: total) =
  never_exceed(
    [migration_start[vm, leg] | vm in vms, leg in Migration where may_visit[vm, leg] != {}],
    [migration_seconds(vm, leg) | vm in vms, leg in Migration where may_visit[vm, leg] != {}],
    shares, total);

% No link is oversubscribed.
set of int: Link;
array[Link] of int: link_bandwidth;
array[Link, Segment, Segment] of int: bandwidth_taken;  % 0 on paths that avoid the link

constraint forall(link in Link)(
  migrations_share(set2array(Vm),
    [bandwidth_taken[link, source_segment(vm, leg), target_segment(vm, leg)]
    | vm in Vm, leg in Migration where may_visit[vm, leg] != {}],
    link_bandwidth[link]));

% `maxMigrations` and `serialize`: a gate lets so many migrations through at once, in the whole cluster or into and
% out of one host.
set of int: Gate;
array[Gate] of set of Vm: gate_vms;
array[Gate] of int: gate_host;  % or nowhere
array[Gate] of int: gate_slots;

function var bool: passes(Vm: vm, Leg: leg, int: place) =
  migrates[vm, leg] /\ (place = nowhere \/ host_on[vm, before(leg)] = place \/ host_on[vm, leg] = place);

constraint forall(gate in Gate)(
  migrations_share(set2array(gate_vms[gate]),
    [bool2int(passes(vm, leg, gate_host[gate])) | vm in gate_vms[gate], leg in Migration where may_visit[vm, leg] != {}],
    gate_slots[gate]));
