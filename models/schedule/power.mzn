% An action needs every host that it touches to be online throughout, the host of an image included.

array[Place] of int: switch_seconds;
array[Place] of set of Time: switch_window;

array[Place] of var bool: ends_powered :: add_to_output = powered;

array[Place] of var int: switch_start :: add_to_output =
  [if place in Switchable then one_of(switch_window[place]) else 0 endif | place in Place];

array[Place] of var int: switch_end = [switch_start[place] + switch_seconds[place] * switched(place) | place in Place];

constraint forall(place in Switchable)(switch_end[place] <= horizon /\ (switched(place) \/ switch_start[place] <= 0));

predicate online_between(Place: place, var int: since, var int: until) =
  if powered_now[place] then powered[place] \/ until <= switch_start[place]
  else powered[place] /\ switch_end[place] <= since endif;

constraint forall(place in Place where may_end_off[place] \/ not powered_now[place])(
  forall(vm in visitors[place], leg in Leg)(
    visits(vm, leg, place) -> online_between(place, arrives(vm, leg), leaves[vm, leg])) /\
  forall(vm in Vm where state[vm] = Sleeping /\ origin[vm] = place)(
    online_between(place, change_start[vm], change_end[vm])) /\
  forall(vm in Vm where place in may_store[vm])(
    image_store[vm] = place -> online_between(place, change_start[vm], change_end[vm])));

% Under a quota, a host counts from the start of its powerOn until the end of its powerOff.
array[Quota] of bool: quota_throughout;

constraint forall(quota in Quota where quota_throughout[quota])(
  let {
    array[int] of Place: on = [place | place in quota_hosts[quota] where powered_now[place]];
    array[int] of Place: off = [place | place in quota_hosts[quota] where not powered_now[place]];
  } in
  admissions_fit(
    [0 | place in on] ++ [switch_start[place] | place in off],
    [either(powered[place], horizon, switch_end[place]) | place in on] ++ [horizon | place in off],
    [1 | place in on] ++ [bool2int(powered[place]) | place in off],
    [false | place in on] ++ [powered[place] | place in off],
    length(on),
    max(0, quota_max[quota])));
