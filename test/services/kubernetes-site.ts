// The test Kubernetes for the life of one file. allot reaches it through a proxy, with only the guide's rights.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { loadJobspec, runWorkflow } from 'allot/node';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { ROOT } from '../support/cli.ts';
import { eventually, projectWith } from '../support/runs.ts';
import { startKubernetes } from './kubernetes/cluster.js';
import { program } from './kubernetes/control-plane.js';
import { startProxy } from './kubernetes/proxy.js';

export const soon = (check) => eventually(check, 100);

const guide = readFileSync(join(ROOT, 'docs/guides/kubernetes.md'), 'utf8');
const RBAC = /^```text\n(apiVersion.*?)^```/ms.exec(guide)[1];

/** Each as `verb resource`. */
export const GRANTED = parseAllDocuments(RBAC)
  .flatMap((document) => document.toJS().rules ?? [])
  .flatMap(({ resources, verbs }) =>
    resources.flatMap((one) => verbs.map((verb) => `${verb} ${one}`)),
  );

export function kubernetesWith(options) {
  /** `shared` is a folder for pods to mount. */
  const site = { shared: realpathSync(mkdtempSync(join(tmpdir(), 'allot-pods-'))) };
  beforeAll(async () => {
    Object.assign(site, await startKubernetes(options));
    site.proxy = await startProxy(site);
  });
  afterAll(async () => {
    site.proxy?.close();
    await site.close?.();
    rmSync(site.shared, { recursive: true });
  });

  site.namespace = async (name, { listsNodes = true } = {}) => {
    const core = `/api/v1/namespaces/${name}`;
    const jobs = `/apis/batch/v1/namespaces/${name}/jobs`;
    const file = join(site.dir, `${name}.yaml`);
    const documents = RBAC.replace(/(namespace: |nodes-)batch/g, `$1${name}`).split('---\n');
    writeFileSync(
      file,
      documents.filter((one) => listsNodes || !one.includes('ClusterRole')).join('---\n'),
    );
    await site.addNamespace(name);
    const flags = ['--cache-dir', site.dir, '--validate=false', '-f', file];
    await promisify(execFile)(program('kubectl'), ['apply', ...flags], { env: site.env });
    const { status } = await site.call('POST', `${core}/serviceaccounts/allot/token`, { spec: {} });
    const env = {
      KUBECONFIG: site.kubeconfig({ token: status.token, namespace: name, url: site.proxy.url }),
    };
    const itemsAt = async (path) => (await site.call('GET', path)).items;

    const space = {
      env,
      token: status.token,
      core,
      jobs: () => itemsAt(jobs),
      secrets: () => itemsAt(`${core}/secrets`),
      patchJob: (job, patch) => site.call('PATCH', `${jobs}/${job}`, patch),
      deleteJob: (job) => site.call('DELETE', `${jobs}/${job}?propagationPolicy=Background`),
      /** The running pod of the task with this name, or of the Job with this id. */
      running: (id) =>
        soon(async () => {
          const isIt = ({ metadata }) =>
            metadata.annotations?.['allot/task'] === id || `${name}/${metadata.name}` === id;
          const owners = (await space.jobs()).filter(isIt).map(({ metadata }) => metadata.name);
          const pod = (await site.pods(name)).find(
            ({ metadata, status }) =>
              owners.includes(metadata.labels?.['job-name']) && status.phase === 'Running',
          );
          if (!pod) throw new Error(`${id} has no pod that runs.`);
          return pod;
        }),
      /** Gives a way to lift it. */
      async limit(hard) {
        const path = `${core}/resourcequotas`;
        await site.call('POST', path, { metadata: { name: 'quota' }, spec: { hard } });
        await soon(async () =>
          expect((await site.call('GET', `${path}/quota`)).status.used).toBeDefined(),
        );
        return () => site.call('DELETE', `${path}/quota`);
      },
      expectCleared: async () =>
        expect([...(await space.jobs()), ...(await space.secrets())]).toEqual([]),

      /** A project whose folder its pods share. `here` runs it in this process, which is quicker. */
      project(tasks, more = {}, config = {}) {
        const project = projectWith({ 'j.yaml': { tasks } }, ['--json'], env);
        const volumes = { mountPath: project.dir, hostPath: { path: project.dir } };
        const executor = {
          name: 'kubernetes',
          options: { image: 'debian', sharedFiles: true, volumes, ...more },
        };
        writeFileSync(project.path('allot.config.json'), JSON.stringify({ executor, ...config }));
        return {
          ...project,
          go: (gate = 'go') => writeFileSync(project.path(gate), ''),
          stdoutOf: (task) =>
            project.read(
              'run',
              project.entries('start').findLast(({ name }) => name === task).workdir,
              'stdout',
            ),
          async here(given = {}) {
            vi.stubEnv('KUBECONFIG', env.KUBECONFIG);
            const all = {
              dir: project.path('run'),
              executor,
              keepGoing: true,
              warn() {},
              ...given,
            };
            return attemptsIn(await runWorkflow(loadJobspec(project.path('j.yaml')), all));
          },
        };
      },
    };
    return space;
  };

  /** Has the scheduler preempt a pod, for one that needs all of its node. */
  site.preempt = async ({ spec: { nodeName } }) => {
    const { status } = await site.call('GET', `/api/v1/nodes/${nodeName}`);
    const resources = { requests: { cpu: status.allocatable.cpu } };
    await site.call('POST', '/api/v1/namespaces/kube-system/pods', {
      metadata: { generateName: 'urgent-' },
      spec: {
        priorityClassName: 'system-cluster-critical',
        restartPolicy: 'Never',
        nodeSelector: { 'kubernetes.io/hostname': nodeName },
        tolerations: [{ operator: 'Exists' }],
        containers: [{ name: 'urgent', image: 'debian', command: ['true'], resources }],
      },
    });
  };
  return site;
}

export const attemptsIn = ({ tasks }) =>
  Object.fromEntries(tasks.map(({ name, attempts }) => [name, attempts]));
