// What `allot run --executor kubernetes` costs its driver and the API server, as a run grows.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startKubernetes } from '../../test/services/kubernetes/cluster.js';
import { startProxy } from '../../test/services/kubernetes/proxy.js';
import { atMost, CLI, figure, printTable, scratchFolder } from '../measure.js';

const SMALL = Number(process.env.KUBERNETES_TASKS ?? 100);

export default async function benchKubernetes() {
  const cluster = await startKubernetes({ nodes: { n1: { cpu: '64' }, n2: { cpu: '64' } } });
  const proxy = await startProxy(cluster);
  try {
    const env = { ...process.env, KUBECONFIG: cluster.kubeconfig({ url: proxy.url }) };
    const small = await costOf(SMALL, env, proxy);
    const large = await costOf(10 * SMALL, env, proxy);
    const row = (title, key, unit = '') => [
      title,
      figure(large[key]) + unit,
      figure(small[key]) + unit,
      ...atMost(large[key] / small[key], 12),
    ];
    printTable(
      'Kubernetes',
      ['Measure', `${figure(10 * SMALL)} tasks`, `${figure(SMALL)} tasks`, 'Ratio', 'Target'],
      [row("The driver's cpu time", 'time', ' s'), row('Requests to the API server', 'requests')],
    );
  } finally {
    proxy.close();
    await cluster.close();
  }
}

/** Each task has a variable, and so a Secret, and prints a line. A run that fails throws. */
async function costOf(replicas, env, proxy) {
  const cwd = scratchFolder();
  const task = { image: 'debian', command: ['echo', 'done'], env: { KEY: 'value' }, replicas };
  writeFileSync(join(cwd, 'jobspec.json'), JSON.stringify({ tasks: [task] }));
  const command = [process.execPath, CLI, 'run', 'jobspec.json', '--executor', 'kubernetes'];
  const timed = ['-c', `TIMEFORMAT='%U %S'; time "$@"`, 'bash', ...command];
  const before = proxy.requests.length;
  const { stderr } = await promisify(execFile)('bash', timed, { cwd, env });
  const [user, system] = stderr.match(/\S+/g).slice(-2).map(Number);
  return { time: user + system, requests: proxy.requests.length - before };
}
