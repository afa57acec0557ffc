// Which cluster to ask, and as whom. The client's own default is not kubectl's: it lets the last of
// several files win, refuses a name that two have, and with no config tries localhost:8080.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { suggest } from '../../lib/suggest.ts';
import { invalid, messageOf } from '../../model/errors.ts';
import { importPeers } from '../../plugin/peers.ts';

export async function loadKubeconfig(context?: string): Promise<KubeConfig> {
  const { KubeConfig } = await importPeers(
    () => import('@kubernetes/client-node'),
    '@kubernetes/client-node@1',
  );
  const paths = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const parts = paths
    .split(delimiter)
    .filter(existsSync)
    .map((file) => {
      const part = new KubeConfig();
      try {
        part.loadFromFile(file);
      } catch (error) {
        // The lines after the first quote the file, which holds credentials.
        throw invalid(`is not a kubeconfig: ${messageOf(error).split('\n')[0]}`, { file });
      }
      return part;
    });

  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
    currentContext: context ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  const { currentContext, contexts } = config;
  if (!currentContext && process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  if (config.getCurrentCluster()) return config;
  const names = contexts.map(({ name }) => name);
  throw invalid(
    currentContext
      ? `${paths} has no cluster for the context "${currentContext}". ${suggest(currentContext, names)}`
      : `no Kubernetes cluster is chosen in ${paths}. Set KUBECONFIG, or the executor's option context.`,
  );
}
