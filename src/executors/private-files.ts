// Who may read a file that holds a task's output, or the rows of a sheet.
import { constants, mkdirSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

/** The setgid bit gives new files the folder's group, and is how a folder is shared on purpose. */
const SHARED = 0o2000 | constants.S_IRGRP;

/**
 * The `mode` for a new file in this folder that may hold a task's output or a row. It is for the owner alone,
 * or for the group too where the folder has the setgid bit. The umask still applies.
 */
export function privateMode(folder: string): number {
  return (statSync(folder).mode & SHARED) === SHARED ? 0o660 : 0o600;
}

/** The same, for a folder or a script. */
export function withExecute(mode: number): number {
  return mode | ((mode & 0o444) >> 2);
}

/** The folders above it are made as usual. One that exists stays as it is. */
export function makePrivateFolder(path: string): void {
  // Given a relative path in a working directory that has been deleted, Node would try for ever.
  mkdirSync(resolve(path, '..'), { recursive: true });
  mkdirSync(resolve(path), { recursive: true, mode: withExecute(privateMode(dirname(path))) });
}
