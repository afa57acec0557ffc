// The life of one pod on a stand-in node. Its states, reasons and messages are those of the kubelet's source:
// kubelet_pods.go, active_deadline.go, eviction/, images/, and third_party/forked/golang/expansion.
// Only a pod's first container runs, and it is never restarted.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { retrying } from './client.js';
import { Container } from './container.js';

const UNITS = { Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, k: 1e3, M: 1e6, G: 1e9, m: 1e-3 };
const bytesIn = (quantity = '') =>
  parseFloat(quantity) * (UNITS[/[a-z]*$/i.exec(quantity)[0]] ?? 1);
const now = () => new Date().toISOString().replace(/\.\d+/, '');

/** `$$` is `$`, and `$(NAME)` is that variable if there is one. */
const expand = (text, env) =>
  text.replace(/\$(?:\$|\(([^)]*)\))/g, (all, name) =>
    name === undefined ? '$' : Object.hasOwn(env, name) ? env[name] : all,
  );

/** An image's name says whether it can be pulled. */
function pullFailureOf(image) {
  const failed = `failed to pull and unpack image "${image}": failed to resolve reference "${image}"`;
  if (/^[^:]*[A-Z ]/.test(image))
    return [
      'InvalidImageName',
      `Failed to apply default image tag "${image}": invalid reference format`,
    ];
  if (image.includes('missing'))
    return ['ErrImagePull', `rpc error: code = NotFound desc = ${failed}: ${image}: not found`];
  if (image.includes('unreachable'))
    return ['ErrImagePull', `${failed}: failed to do request: dial tcp: i/o timeout`];
}

export class PodWorker {
  container;
  #call;
  #dir;
  #pod;
  #path;
  #startTime = now();
  #stopped = new AbortController();
  /** What the kubelet says of a pod that it has killed itself. */
  #verdict = {};
  #isLost = false;
  #timers = [];

  constructor(call, dir, pod) {
    const { namespace, name, uid } = pod.metadata;
    this.#call = call;
    this.#dir = join(dir, uid);
    this.#pod = pod;
    this.#path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    this.node = pod.spec.nodeName;
    const deadline = pod.spec.activeDeadlineSeconds;
    const message = 'Pod was active on the node longer than the specified deadline';
    if (deadline) this.#after(deadline, () => this.kill({ reason: 'DeadlineExceeded', message }));
    if (pod.metadata.deletionTimestamp) this.#stopped.abort();
    this.ended = this.#run().finally(() => this.#timers.forEach(clearTimeout));
  }

  /** A pod that is being deleted is stopped, gets its last status, and only then goes. */
  update(pod) {
    const wasDeleting = this.isDeleting;
    this.#pod = pod;
    this.isDeleting = Boolean(pod.metadata.deletionTimestamp);
    if (wasDeleting || !this.isDeleting) return;
    this.kill({}, pod.metadata.deletionGracePeriodSeconds);
    void this.ended.then(() => this.#tell('DELETE', `${this.#path}?gracePeriodSeconds=0`));
  }

  kill(verdict, grace = this.#pod.spec.terminationGracePeriodSeconds) {
    if (this.#stopped.signal.aborted) return;
    this.#verdict = verdict;
    this.#stopped.abort();
    if (!this.container?.isRunning) return;
    this.container.signal('SIGTERM');
    this.#after(Math.max(grace, 2), () => this.container.signal('SIGKILL'));
  }

  /** Its processes end, and nobody is told. */
  async lose() {
    this.#isLost = true;
    this.#stopped.abort();
    this.container?.signal('SIGKILL');
    await this.ended;
    rmSync(this.#dir, { recursive: true, force: true });
  }

  #after(seconds, act) {
    this.#timers.push(setTimeout(() => act(), Math.min(1000 * seconds, 2 ** 31 - 1)));
  }

  async #run() {
    const [spec] = this.#pod.spec.containers;
    const { signal } = this.#stopped;
    let settings;
    for (let tries = 0; !settings && !signal.aborted; tries++) {
      const [reason, message] = pullFailureOf(spec.image) ?? [];
      const backOff = reason === 'ErrImagePull' && tries % 2 === 1;
      let waiting = backOff
        ? {
            reason: 'ImagePullBackOff',
            message: `Back-off pulling image "${spec.image}": ${reason}: ${message}`,
          }
        : { reason, message };
      if (!reason)
        settings = await this.#settingsOf(spec).catch((error) => {
          waiting = { reason: 'CreateContainerConfigError', message: error.message };
        });
      if (settings) break;
      await this.#report('Pending', { waiting });
      await sleep(1000, undefined, { signal }).catch(() => {});
    }
    if (signal.aborted) {
      const message = 'The container could not be located when the pod was terminated';
      const terminated = { exitCode: 137, reason: 'ContainerStatusUnknown', message };
      return this.#report('Failed', { terminated });
    }
    if (spec.image.includes('distroless')) {
      const message = `failed to create containerd task: exec: "${settings.argv[0]}": no such file or directory`;
      const times = { startedAt: '1970-01-01T00:00:00Z', finishedAt: now() };
      return this.#report('Failed', {
        terminated: { exitCode: 128, reason: 'StartError', message, ...times },
      });
    }

    const startedAt = now();
    this.container = new Container(this.#dir, settings);
    await this.#report('Running', { running: { startedAt } });
    const exit = await this.container.ended;
    const message = readFileSync(join(this.#dir, 'message')).subarray(-4096).toString();
    const terminated = { ...exit, message, startedAt, finishedAt: now() };
    const hasFailed = exit.exitCode !== 0 || this.#verdict.reason;
    await this.#report(hasFailed ? 'Failed' : 'Succeeded', { terminated });
  }

  async #settingsOf(spec) {
    const {
      metadata,
      spec: { volumes = [] },
    } = this.#pod;
    const get = (kind, name) =>
      this.#call('GET', `/api/v1/namespaces/${metadata.namespace}/${kind}/${name}`);
    const secret = async (name) => {
      const { data = {} } = await get('secrets', name).catch(() => {
        throw new Error(`secret "${name}" not found`);
      });
      return Object.fromEntries(
        Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]),
      );
    };

    // Only what is written in the pod is expanded, and not what comes from a Secret.
    const env = {};
    for (const { secretRef } of spec.envFrom ?? [])
      Object.assign(env, await secret(secretRef.name));
    for (const { name, value = '', valueFrom: { secretKeyRef: ref } = {} } of spec.env ?? []) {
      env[name] = ref ? (await secret(ref.name))[ref.key] : expand(value, env);
      if (env[name] === undefined)
        throw new Error(`couldn't find key ${ref.key} in Secret ${ref.name}`);
    }

    mkdirSync(this.#dir, { recursive: true });
    writeFileSync(join(this.#dir, 'message'), '');
    const mounts = [[join(this.#dir, 'message'), spec.terminationMessagePath]];
    for (const { name, mountPath, subPath = '' } of spec.volumeMounts ?? []) {
      const { persistentVolumeClaim: claim, ...volume } = volumes.find((one) => one.name === name);
      const bound = claim && (await get('persistentvolumeclaims', claim.claimName)).spec.volumeName;
      const { hostPath } = bound
        ? (await this.#call('GET', `/api/v1/persistentvolumes/${bound}`)).spec
        : volume;
      const from = join(hostPath?.path ?? join(this.#dir, 'volumes', name), subPath);
      mkdirSync(from, { recursive: true });
      mounts.push([from, mountPath]);
    }
    return {
      argv: [...(spec.command ?? []), ...(spec.args ?? [])].map((word) => expand(word, env)),
      env: {
        HOSTNAME: metadata.name,
        STAND_IN_IMAGE: spec.image,
        STAND_IN_NODE: this.node,
        ...env,
      },
      workingDir: spec.workingDir,
      mounts,
      memory: bytesIn(spec.resources?.limits?.memory),
    };
  }

  #report(phase, { waiting = null, running = null, terminated = null }) {
    const [{ name, image }] = this.#pod.spec.containers;
    const { condition, ...verdict } = terminated ? this.#verdict : {};
    const state = { waiting, running, terminated };
    const status = {
      phase,
      ...verdict,
      startTime: this.#startTime,
      containerStatuses: [
        { name, image, imageID: '', ready: Boolean(running), restartCount: 0, state },
      ],
      ...(condition && { conditions: [...this.#pod.status.conditions, condition] }),
    };
    return this.#tell('PATCH', `${this.#path}/status`, { status });
  }

  /** It waits out a restart of the API server. */
  #tell(...request) {
    return retrying(async () => {
      if (this.#isLost) return;
      await this.#call(...request).catch((error) => {
        if (error.code !== 404) throw error;
      });
    });
  }
}
