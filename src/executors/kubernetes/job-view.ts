// What is known of one attempt's Job and pod. Watches and requests tell it things in any order.
import type { CoreV1Event, KubernetesObject, V1Job, V1Pod } from '@kubernetes/client-node';
import { hasEnded } from './objects.ts';

/** The versions of one object only grow. */
function isOlder(object: KubernetesObject, than?: KubernetesObject): boolean {
  return Number(object.metadata!.resourceVersion) < Number(than?.metadata!.resourceVersion);
}

export class JobView {
  /** Each is as it was last seen, and stays after it has gone. */
  job?: V1Job;
  pod?: V1Pod;
  isJobGone = false;
  isPodGone = false;
  /** The last warning about the pod, or about the Job before it has one. */
  warning?: CoreV1Event;
  /** Whether a watch may have missed a change, so that the server must be asked. */
  isStale = false;
  #hasChanged = false;
  #wake?: () => void;

  seeJob(job: V1Job, isGone = false): void {
    if (!isOlder(job, this.job)) this.job = job;
    this.isJobGone ||= isGone;
    this.touch();
  }

  /** An attempt is one pod. Another takes its place only if the first went with its end unseen. */
  seePod(pod: V1Pod, isGone = false): void {
    const isSame = pod.metadata!.uid === this.pod?.metadata!.uid;
    if (this.pod && !isSame && (!this.isPodGone || hasEnded(this.pod))) return;
    this.isPodGone = isGone || (isSame && this.isPodGone);
    if (!isSame || !isOlder(pod, this.pod)) this.pod = pod;
    this.touch();
  }

  seeWarning(event: CoreV1Event): void {
    this.warning = event;
    this.touch();
  }

  setStale(isStale: boolean): void {
    this.isStale = isStale;
    this.touch();
  }

  /** Ends the present or the next `change`. */
  touch(): void {
    this.#hasChanged = true;
    this.#wake?.();
  }

  /** Resolves when there is news, or after so many milliseconds. */
  async change(timeout: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    if (!this.#hasChanged)
      await new Promise<void>((wake) => {
        this.#wake = wake;
        timer = setTimeout(() => wake(), Math.min(timeout, 2 ** 31 - 1));
      });
    clearTimeout(timer);
    this.#hasChanged = false;
  }
}
