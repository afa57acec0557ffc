// Runs before each test file. With no config, Slurm's commands look for a controller in DNS, and
// with the machine's they reach a real cluster. A test that starts a Slurm names its own config.
import { join } from 'node:path';

process.env.SLURM_CONF = join(import.meta.dirname, 'no-slurm.conf');
