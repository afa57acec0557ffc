// Stands in for the kubelets of all nodes: it runs the pods that the real scheduler binds, and serves their logs.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { PodWorker } from './pod-worker.js';

const UNREACHABLE = { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute' };
const OUT_OF_SERVICE = { key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' };

/** As cri-client's ReadLogs: a line gets one stamp, however many entries it has. */
function serveLog(container, query, response) {
  const since = Date.parse(query.get('sinceTime') ?? 0);
  let next = query.has('tailLines')
    ? Math.max(0, container.log.length - query.get('tailLines'))
    : 0;
  let isNewLine = true;
  const send = () => {
    const parts = [];
    for (const { time, bytes } of container.log.slice(next)) {
      if (Date.parse(time) >= since)
        parts.push(
          Buffer.from(isNewLine && query.get('timestamps') === 'true' ? `${time} ` : ''),
          bytes,
        );
      isNewLine = bytes.at(-1) === 10;
    }
    next = container.log.length;
    response.write(Buffer.concat(parts));
    if (container.isRunning && query.get('follow') === 'true') return;
    container.off('log', send);
    response.end();
  };
  response.on('close', () => container.off('log', send)).flushHeaders();
  container.on('log', send);
  send();
}

export async function startKubelet({ call, watch, dir, tls }) {
  /** By `namespace/name`. */
  const workers = new Map();
  const lost = new Set();
  const server = createServer(tls, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://127.0.0.1');
    const worker = workers.get(pathname.split('/').slice(2, 4).join('/'));
    if (lost.has(worker?.node)) response.destroy();
    else if (worker?.container) serveLog(worker.container, searchParams, response);
    else response.writeHead(worker ? 400 : 404).end('the container has no log');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function onPod(pod, isGone) {
    const key = `${pod.metadata.namespace}/${pod.metadata.name}`;
    if (isGone) {
      void workers.get(key)?.lose();
      return void workers.delete(key);
    }
    if (!pod.spec.nodeName || lost.has(pod.spec.nodeName)) return;
    if (!workers.has(key)) workers.set(key, new PodWorker(call, join(dir, 'pods'), pod));
    workers.get(key).update(pod);
  }
  const closing = new AbortController();
  const watching = watch('/api/v1/pods', onPod, closing.signal);

  const setNode = async (name, ready, taints) => {
    await call('PATCH', `/api/v1/nodes/${name}/status`, {
      status: { conditions: [{ type: 'Ready', status: ready }] },
    });
    await call('PATCH', `/api/v1/nodes/${name}`, { spec: { taints } });
  };

  return {
    addNode(name, { labels, taints, ...amounts } = {}) {
      const capacity = {
        cpu: '8',
        memory: '16Gi',
        'ephemeral-storage': '100Gi',
        pods: '110',
        ...amounts,
      };
      return call('POST', '/api/v1/nodes', {
        metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
        spec: { taints },
        status: {
          capacity,
          allocatable: capacity,
          conditions: [{ type: 'Ready', status: 'True' }],
          addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
          daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
        },
      });
    },

    /**
     * The node falls silent, and is tainted as the node controller would. The real controllers then mark its pods
     * for deletion. Only if it is `outOfService` do they go, which takes up to 20 s.
     */
    async loseNode(name, { outOfService = true } = {}) {
      lost.add(name);
      await Promise.all(
        [...workers.values()].filter(({ node }) => node === name).map((one) => one.lose()),
      );
      await setNode(name, 'Unknown', [UNREACHABLE, ...(outOfService ? [OUT_OF_SERVICE] : [])]);
    },

    /** It comes back with no pods and no taints. */
    async restoreNode(name) {
      await setNode(name, 'True', null);
      const { items } = await call('GET', `/api/v1/pods?fieldSelector=spec.nodeName=${name}`);
      for (const { metadata } of items)
        await call(
          'DELETE',
          `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}?gracePeriodSeconds=0`,
        ).catch(() => {});
      lost.delete(name);
    },

    /** As the kubelet's eviction manager. Only a shortage of the node's, and no pod's own limit, is a disruption. */
    evictByKubelet({ metadata }, message) {
      const isPressure = message.startsWith('The node');
      const condition = {
        type: 'DisruptionTarget',
        status: 'True',
        reason: 'TerminationByKubelet',
        message,
      };
      workers
        .get(`${metadata.namespace}/${metadata.name}`)
        .kill({ reason: 'Evicted', message, condition: isPressure && condition }, 1);
    },

    async close() {
      closing.abort();
      await watching;
      await Promise.all([...workers.values()].map((worker) => worker.lose()));
      server.close().closeAllConnections();
    },
  };
}
