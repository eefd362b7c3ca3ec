% Every running VM's demand is met, and every new image has room.

array[Pool] of int: room_at_end;
array[Place] of int: room_for_images_at_end;

function var int: final_load(Measure: measure, set of Candidate: candidates) =
  sum(candidate in candidates)(candidate_amount[measure, candidate] * taken[candidate]);

constraint forall(pool in Pool)(
  final_load(pool_measure[pool], candidates_on(pool_hosts[pool])) <= room_at_end[pool]);

constraint forall(store in Place)(
  sum(candidate in candidates_at[store] diff RunningCandidate)(image_size[candidate_vm[candidate]] * taken[candidate])
    <= room_for_images_at_end[store]);
