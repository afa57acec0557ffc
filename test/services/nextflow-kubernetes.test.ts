// A real Nextflow, with its own k8s executor, on a real control plane whose kubelets are a stand-in.
import { join } from 'node:path';
import { MB } from 'allot';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually } from '../support/runs.ts';
import { startKubernetes } from './kubernetes/cluster.js';
import { describeOnNextflow, hangingOnce, processOf, scriptOf } from './nextflow.ts';

const POLICY = `export default { name: 'policy', setup: () => ({
  beforeSubmit: ({ task }) => (task.name === 'LOST' ? { resources: { cpus: 2, memory: '700 MB' } } : undefined),
}) }`;

const configFor = (work) => `workDir = '${work}'
process.executor = 'k8s'
process.container = 'tools:1'
executor.pollInterval = '1s'
k8s.storageClaimName = 'work'
k8s.storageMountPath = '${work}'
k8s.pod = [hostPath: "$projectDir", mountPath: "$projectDir"]`;

const inPool = (name) => `pod nodeSelector: 'pool=${name}'`;
const nodeIn = (pool) => ({ labels: { pool } });

let cluster;
beforeAll(async () => {
  cluster = await startKubernetes({
    nodes: { n1: nodeIn('spot'), n2: nodeIn('spot'), n3: nodeIn('steady') },
  });
});
afterAll(() => cluster?.close());

describeOnNextflow((pipelineWith) => {
  test('sizes reach the pods, a memory kill grows a task, and the run outlives a lost node', async () => {
    const hog = 'python3 -c \'import time; held = b"x" * 100_000_000; time.sleep(2)\'';
    const namespace = `run-${Date.now()}`;
    // Nextflow's k8s executor cannot have a space in its work folder's path, as the pipeline's has.
    const work = join(cluster.dir, namespace);
    await cluster.addNamespace(namespace);
    await cluster.addClaim('work', work, namespace);
    const { run, lines, records } = pipelineWith(
      {
        'main.nf': scriptOf(
          processOf(
            'LOST',
            `memory 500.MB; ${inPool('spot')}`,
            hangingOnce('LOST'),
            '\\$STAND_IN_NODE ${task.memory}',
          ),
          processOf('HOG', `memory 80.MB; ${inPool('steady')}`, hog),
        ),
        'nextflow.config': configFor(work),
        'policy.js': POLICY,
      },
      { KUBECONFIG: cluster.kubeconfig({ namespace }) },
    );
    const ended = run(['--plugin', './policy.js', '--plugin', 'retry', '--plugin', 'scale']);
    await Promise.race([ended, eventually(() => expect(lines('LOST.seen')).toHaveLength(1), 200)]);

    const [node] = lines('LOST.seen')[0].split(' ');
    const { spec } = (await cluster.pods(namespace)).find((pod) => pod.spec.nodeName === node);
    expect(spec.containers[0].resources).toMatchObject({
      requests: { cpu: '2' },
      limits: { memory: '700Mi' },
    });
    await cluster.loseNode(node);
    const { code } = await ended;
    await cluster.restoreNode(node);

    expect(code).toBe(0);
    expect(lines('LOST.seen')).toEqual([`${node} 700 MB`, `${node === 'n1' ? 'n2' : 'n1'} 700 MB`]);
    expect(records('LOST')).toMatchObject([
      { cause: 'preempted', errorAction: 'RETRY', image: 'tools:1' },
      { status: 'COMPLETED', memory: 700 * MB },
    ]);
    expect(records('HOG')).toMatchObject([
      { cause: 'out-of-memory', memory: 80 * MB },
      { status: 'COMPLETED', memory: 160 * MB },
    ]);
  });
});
