// Runs before each test file. With no config, Slurm's commands look for a controller in DNS, and
// with the machine's they reach a real cluster. So do Kubernetes' clients. A test that starts one names its own config.
import { join } from 'node:path';

process.env.SLURM_CONF = join(import.meta.dirname, 'no-slurm.conf');
process.env.KUBECONFIG = join(import.meta.dirname, 'no-kubernetes.yaml');
// In a pod, this leads a client to the cluster around it.
delete process.env.KUBERNETES_SERVICE_HOST;
