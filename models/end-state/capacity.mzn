% Every running VM's demand is met, and every new image has room.

array[Pool] of int: room_at_end;
array[Place] of int: room_for_images_at_end;

function var int: final_load(Measure: measure, set of Berth: berths) =
  sum(berth in berths)(berth_amount[measure, berth] * taken[berth]);

constraint forall(pool in Pool)(
  final_load(pool_measure[pool], berths_on(pool_hosts[pool])) <= room_at_end[pool]);

constraint forall(store in Place)(
  sum(berth in berths_at[store] diff RunningBerth)(image_size[berth_vm[berth]] * taken[berth])
    <= room_for_images_at_end[store]);
