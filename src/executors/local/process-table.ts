export interface Process {
  readonly pid: number;
  /** With its start time, so that a reused pid is another process. */
  readonly key: string;
  readonly parent: number;
  /** Its session, or its process group where the system does not tell sessions. */
  readonly session: number;
  /** Milliseconds, with those of the children that it has waited for. */
  readonly cpuTime: number;
  /** True of a zombie. */
  readonly hasEnded: boolean;
}

/** What an operating system tells of its processes. Memory is in bytes. */
export interface ProcessTable {
  /** Call it before `processOf`, `memoryOf` and `shareOf`, which may answer as of this moment. */
  list(): number[];
  processOf(pid: number): Process | undefined;
  /**
   * `mapped` is the resident part of mapped files, which the kernel takes back when it needs to, and
   * `held` is the rest. `mostResident` is the most that the two ever came to.
   */
  memoryOf(pid: number): { held: number; mapped: number; mostResident: number };
  /** What it holds, with each shared page divided among its sharers. This is slow to read. */
  shareOf(pid: number): number;
  /** A variable that it was started with. If that is not known yet, ask again in a moment. */
  variableOf(pid: number, name: string): { isKnown: boolean; value?: string };
  /** Empty if the process has ended. */
  commandLineOf(pid: number): string;
  /** Tells a process from all others that this machine gives the same id. Empty if it has ended. */
  birthOf(pid: number): string;
}
