% Every arrival finds room: on its host, under every limit that holds throughout, and for an image in its store.

array[Pool] of int: room_during;  % `unlimited` where only the end state is bound
array[Place] of int: room_for_images;

% What a VM holds on its origin: it shrinks at once only if it has no action.
function var int: amount_on_origin(Measure: measure, Vm: vm) =
  if changes_state(vm) then amount_now[measure, vm]
  else resting(measure, vm) + (amount_now[measure, vm] - resting(measure, vm)) * migrates[vm, Last] endif;

% A migration between two hosts of one pool is no arrival. The VM's hold carries on when the migration ends.
function var bool: moves_within(Vm: vm, Leg: leg, set of Place: hosts) =
  if card(hosts) > 1 /\ leg != First then host_on[vm, before(leg)] in hosts else false endif;

function var int: amount_held(Measure: measure, Vm: vm, Leg: leg, set of Place: hosts) =
  if not is_arrival(vm, leg) then amount_on_origin(measure, vm)
  else
    let { var bool: never_left = card(hosts) > 1 /\ runs(vm) /\ origin[vm] in hosts /\ moves_within(vm, leg, hosts) } in
    either(never_left, resting(measure, vm), amount_next[measure, vm]) * visits_any(vm, leg, hosts)
  endif;

predicate arrivals_fit(Measure: measure, set of Place: hosts, int: room) =
  let {
    set of Vm: vms = array_union(place in hosts)(visitors[place]);
    % The stays that may take place here, as two parallel lists.
    array[int] of Vm: who = [vm | vm in vms, leg in Leg where may_visit[vm, leg] intersect hosts != {}];
    array[int] of Leg: which = [leg | vm in vms, leg in Leg where may_visit[vm, leg] intersect hosts != {}];
    set of int: Stay = index_set(who);
    array[Stay] of var int: overlap =
      [if which[i] = First then 0
       else either(moves_within(who[i], which[i], hosts), migration_end[who[i], which[i]] - arrives(who[i], which[i]), 0)
       endif | i in Stay];
    array[Stay] of var Time: seconds = [stay_seconds[who[i], which[i]] - overlap[i] | i in Stay];
  } in
  admissions_fit(
    [arrives(who[i], which[i]) + overlap[i] | i in Stay],
    seconds,
    [amount_held(measure, who[i], which[i], hosts) | i in Stay],
    [is_arrival(who[i], which[i]) /\ amount_next[measure, who[i]] > 0 /\
       visits_any(who[i], which[i], hosts) /\ not moves_within(who[i], which[i], hosts) | i in Stay],
    sum(vm in vms where runs(vm) /\ origin[vm] in hosts)(amount_now[measure, vm]),
    room);

constraint forall(pool in Pool where room_during[pool] < unlimited)(
  arrivals_fit(pool_measure[pool], pool_hosts[pool], room_during[pool]));

% An image is in its store from the start of the suspend until the end of the resume or stop.
constraint forall(place in Place where room_for_images[place] < unlimited)(
  let {
    array[int] of Vm: old = [vm | vm in Vm where state[vm] = Sleeping /\ origin[vm] = place];
    array[int] of Vm: new = [vm | vm in Vm where place in may_store[vm] /\ image_size[vm] > 0];
  } in
  admissions_fit(
    [0 | vm in old] ++ [change_start[vm] | vm in new],
    [change_end[vm] | vm in old] ++ [horizon | vm in new],
    [image_size[vm] | vm in old] ++ [image_size[vm] * (image_store[vm] = place) | vm in new],
    [false | vm in old] ++ [image_store[vm] = place | vm in new],
    sum(vm in old)(image_size[vm]),
    room_for_images[place]));
