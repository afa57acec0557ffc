// A Kubernetes for tests: the real control plane, with a stand-in for the kubelets. That runs in this
// process, so a test must not block on a child process while pods run.
import { retrying } from './client.js';
import { startControlPlane } from './control-plane.js';
import { startKubelet } from './kubelet.js';

/** `nodes` has, by name, each node's `labels`, `taints` and amounts, such as `memory: '4Gi'`. */
export async function startKubernetes({ nodes = { n1: {}, n2: {} } } = {}) {
  const plane = await startControlPlane();
  const kubelet = await startKubelet(plane);
  const { call } = plane;
  for (const [name, node] of Object.entries(nodes)) await kubelet.addNode(name, node);

  return {
    ...plane,
    ...kubelet,
    /** An administrator's, in the namespace `default`. */
    env: { KUBECONFIG: plane.kubeconfig() },

    async addNamespace(name) {
      await call('POST', '/api/v1/namespaces', { metadata: { name } });
      await retrying(() => call('GET', `/api/v1/namespaces/${name}/serviceaccounts/default`));
    },

    /** A PersistentVolumeClaim that is bound to a folder of this machine. */
    async addClaim(name, path, namespace = 'default') {
      const [volumeName, storage] = [`${namespace}-${name}`, { storage: '1Gi' }];
      const common = { accessModes: ['ReadWriteMany'], storageClassName: '' };
      await call('POST', '/api/v1/persistentvolumes', {
        metadata: { name: volumeName },
        spec: { ...common, capacity: storage, hostPath: { path }, claimRef: { namespace, name } },
      });
      await call('POST', `/api/v1/namespaces/${namespace}/persistentvolumeclaims`, {
        metadata: { name, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
        spec: { ...common, resources: { requests: storage }, volumeName },
      });
    },

    pods: async (namespace = 'default') =>
      (await call('GET', `/api/v1/namespaces/${namespace}/pods`)).items,

    /** As `kubectl drain` does. */
    evict: ({ metadata: { namespace, name } }) =>
      call('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name },
      }),

    async close() {
      await kubelet.close();
      await plane.close();
    },
  };
}
