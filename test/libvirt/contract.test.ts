import { createLibvirtBackend } from '../../drivers/libvirt/index.ts';
import { driverContract } from '../support/driver-contract.ts';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'libvirt', () => {
  driverContract('libvirt', async () => {
    const bed = await LibvirtBed.start();
    await bed.addGuest('a', { running: false, disk: 'network' });
    await bed.addGuest(`b "&'<$(x)> é`, { running: false });
    const backend = createLibvirtBackend({ hosts: bed.hosts });
    return {
      ...backend,
      hosts: ['h2', 'h3'],
      vms: ['a', `b "&'<$(x)> é`],
      expectUnbroken: (vm) => bed.expectUnbroken(vm),
      close: () => backend.close().then(() => bed.stop()),
    };
  });
});
