import libvirt from './libvirt/plugin.ts';
import ssh from './ssh/plugin.ts';
import xen from './xen/plugin.ts';

/** The built-in back ends. Each loads its code only when it is opened. */
export const backends = { libvirt, xen, ssh };
