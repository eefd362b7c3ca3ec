% The order of the search, which changes no answer. It settles routes before times, first trying those of the known
% plan, in which most VMs stay put. Then it starts every action as early as it can.

array[Vm, Leg] of int: known_host;
array[Vm] of int: known_store;

ann: search_order = seq_search([
  int_search([host_on[vm, Last] = known_host[vm, Last] | vm in Vm], input_order, indomain_max),
  int_search([migrates[vm, Pivot] | vm in Vm], input_order, indomain_min),
  int_search([host_on[vm, First] = known_host[vm, First] | vm in Vm], input_order, indomain_max),
  int_search([migrates[vm, Last] | vm in Vm], input_order, indomain_min),
  int_search([image_store[vm] = known_store[vm] | vm in Vm], input_order, indomain_max),
  int_search([host_on[vm, leg] | vm in Vm, leg in Leg] ++ image_store, first_fail, indomain_min),
  int_search([switched(place) | place in Switchable], input_order, indomain_min),
  int_search(
    [migration_start[vm, leg] | vm in Vm, leg in Migration] ++ [change_start[vm] | vm in Vm] ++ switch_start,
    smallest, indomain_min),
  settle_deviations
]);
