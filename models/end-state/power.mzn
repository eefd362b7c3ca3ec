% Which hosts end powered. A host changes power at most once, so this also says which are switched.

array[Place] of bool: powered_now;
array[Place] of bool: may_end_on;
array[Place] of bool: may_end_off;

array[Place] of var bool: powered;

constraint forall(host in Place where not may_end_on[host])(not powered[host]);
constraint forall(host in Place where not may_end_off[host])(powered[host]);

set of Place: Switchable =
  {host | host in Place where if powered_now[host] then may_end_off[host] else may_end_on[host] endif};

function var bool: switched(Place: host) = host in Switchable /\ powered[host] != powered_now[host];

% A host that ends off holds no VM and no new image.
constraint forall(host in Place where may_end_off[host])(taken_only_if(candidates_at[host], powered[host]));

% `maxOnline`: a quota of powered hosts.
set of int: Quota;
array[Quota] of set of Place: quota_hosts;
array[Quota] of int: quota_max;

constraint forall(quota in Quota)(sum(host in quota_hosts[quota])(powered[host]) <= quota_max[quota]);
