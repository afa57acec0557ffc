// The packing protocol of "Beware of Fragmentation" (Weng et al., USENIX ATC 2023), on its public trace.
import { parse } from 'csv-parse/sync';
import { createRandom } from './random.js';

export const WORKLOADS = ['default', 'gpushare80', 'gpuspec33', 'multigpu30', 'cpu200'];

/** The paper's figures for its method, FGD: the percentage of GPUs in use at 100% and at 130%. */
export const FGD = {
  default: [95.2, 95.4],
  gpushare80: [89.1, 89.3],
  gpuspec33: [87.8, 94.5],
  multigpu30: [96.4, 96.5],
  cpu200: [94.8, 95.0],
};

/** `read` gives the text of a file of the trace. */
export function readAlibaba(read) {
  const rowsOf = (file) => parse(read(file), { columns: true });
  const nodes = rowsOf('openb_node_list_gpu_node.csv');
  const resources = nodes.map((node) => ({
    type: 'node',
    with: [
      { type: 'core', count: node.cpu_milli / 1000 },
      { type: 'memory', size: `${node.memory_mib} MB` },
      { type: 'gpu', count: Number(node.gpu), attributes: { model: node.model } },
    ],
  }));
  const gpus = nodes.reduce((sum, node) => sum + Number(node.gpu), 0);

  /** The pods, shuffled, and then random ones, until 130% of the GPUs have been asked for. */
  function arrivals(workload, seed) {
    const random = createRandom(seed);
    const listed = rowsOf(`openb_pod_list_${workload}.csv`).map(podOf);
    const shuffled = [...listed];
    for (let at = shuffled.length - 1; at > 0; at--) {
      const other = random.between(0, at);
      [shuffled[at], shuffled[other]] = [shuffled[other], shuffled[at]];
    }
    const pods = [];
    for (let asked = 0; asked < 1.3 * gpus; asked += pods.at(-1).gpus)
      pods.push(shuffled[pods.length] ?? random.pick(listed));
    return pods;
  }

  /** The percentage of GPU capacity that placed pods asked for, at 100% and at 130%. */
  function fill(pods, allocate) {
    let [asked, placed, atFull] = [0, 0, 0];
    for (const pod of pods) {
      if (allocate(pod.shape)) placed += pod.gpus;
      asked += pod.gpus;
      if (asked <= gpus) atFull = placed;
    }
    return [atFull, placed].map((amount) => (100 * amount) / gpus);
  }

  return { cluster: { resources }, arrivals, fill };
}

function podOf(row) {
  const gpus = (row.num_gpu * row.gpu_milli) / 1000;
  const models = row.gpu_spec && { requires: [{ field: 'model', match: row.gpu_spec.split('|') }] };
  const leaves = [
    row.cpu_milli > 0 && { type: 'core', count: row.cpu_milli / 1000 },
    row.memory_mib > 0 && { type: 'memory', size: `${row.memory_mib} MB` },
    gpus > 0 && { type: 'gpu', count: gpus, ...models },
  ];
  return { gpus, shape: { type: 'node', with: leaves.filter(Boolean) } };
}
