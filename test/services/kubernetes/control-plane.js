// A real etcd, API server, scheduler and controllers on loopback, with all their files in one folder.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { freePorts } from '../../support/ports.js';
import { clientFor, retrying } from './client.js';

const CONTROLLERS = [
  // It makes the index of pods by node, which taint eviction needs.
  'daemonset',
  'job',
  'garbage-collector',
  'pod-garbage-collector',
  'resourcequota',
  'serviceaccount',
  'taint-eviction',
  'ttl-after-finished',
];

/** The path of a program. */
export function program(name) {
  const folders = [process.env.ALLOT_KUBERNETES_BIN, ...process.env.PATH.split(delimiter)];
  const folder = folders.find((one) => one && existsSync(join(one, name)));
  if (folder) return join(folder, name);
  throw new Error(
    `${name} is neither in ALLOT_KUBERNETES_BIN nor on PATH. CONTRIBUTING.md says how to install it.`,
  );
}

export async function startControlPlane() {
  const dir = mkdtempSync(join(tmpdir(), 'allot-kubernetes-'));
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcd, peer] = [etcdPort, peerPort].map((one) => `http://127.0.0.1:${one}`);
  const server = `https://127.0.0.1:${port}`;
  const adminToken = randomUUID();
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(join(dir, 'sa.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(join(dir, 'tokens.csv'), `${adminToken},admin,1,system:masters\n`);

  const daemons = new Map();
  const start = (name, flags) => {
    const log = openSync(join(dir, `${name}.log`), 'a');
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    // However this process ends, nothing is left running.
    const tied = ['--pdeathsig=KILL', program(name), ...args];
    const child = spawn(program('setpriv'), tied, {
      cwd: dir,
      env: {},
      stdio: ['ignore', log, log],
    });
    daemons.set(name, { child, ended: once(child, 'exit') });
  };
  const stop = async (name) => {
    daemons.get(name).child.kill('SIGKILL');
    await daemons.get(name).ended;
  };

  const read = (name) => readFileSync(join(dir, 'certs', name), 'utf8');
  async function startApiServer() {
    start('kube-apiserver', {
      'etcd-servers': etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'cert-dir': 'certs',
      'token-auth-file': 'tokens.csv',
      'authorization-mode': 'RBAC',
      'service-account-key-file': 'sa.key',
      'service-account-signing-key-file': 'sa.key',
      'service-account-issuer': 'https://localhost',
      'service-cluster-ip-range': '10.0.0.0/24',
      'kubelet-preferred-address-types': 'InternalIP',
      'disable-admission-plugins': 'TaintNodesByCondition',
      // A real cluster waits five minutes for a lost node.
      'default-unreachable-toleration-seconds': 1,
    });
    return retrying(async () => {
      const client = clientFor(server, read('apiserver.crt'), adminToken);
      // The controllers give up on a server that is not healthy within ten seconds.
      (await client.open('GET', '/readyz')).resume();
      await client.call('GET', '/api/v1/namespaces/default');
      return client;
    });
  }

  let configs = 0;
  /** Writes a kubeconfig, and gives its path. */
  function kubeconfig({ token = adminToken, namespace, url = server } = {}) {
    const file = join(dir, `kubeconfig-${configs++}`);
    const authority = Buffer.from(read('apiserver.crt')).toString('base64');
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      clusters: [
        { name: 'test', cluster: { server: url, 'certificate-authority-data': authority } },
      ],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    };
    writeFileSync(file, JSON.stringify(config));
    return file;
  }

  start('etcd', {
    'data-dir': 'etcd',
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
  });
  const client = await startApiServer();
  const common = {
    kubeconfig: kubeconfig(),
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 1000,
    'kube-api-burst': 1000,
  };
  start('kube-scheduler', common);
  start('kube-controller-manager', {
    ...common,
    controllers: CONTROLLERS.map((name) => `${name}-controller`).join(),
  });
  await retrying(() => client.call('GET', '/api/v1/namespaces/default/serviceaccounts/default'));

  return {
    ...client,
    dir,
    server,
    kubeconfig,
    /** The API server's certificate, which serves for anything else on 127.0.0.1. */
    tls: { cert: read('apiserver.crt'), key: read('apiserver.key') },
    stopApiServer: () => stop('kube-apiserver'),
    startApiServer,
    async close() {
      for (const name of [...daemons.keys()].reverse()) await stop(name);
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
