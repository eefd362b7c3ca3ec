// Preloaded with --import, so that worker threads and child processes run from source as the tests do.
import { register } from 'tsx/esm/api';

register();
