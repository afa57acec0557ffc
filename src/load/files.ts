import { closeSync, openSync, readSync, statSync } from 'node:fs';
import type { Cluster } from '../cluster/api.ts';
import { readCluster } from '../formats/cluster.ts';
import { readDocument } from '../formats/document.ts';
import { isScontrol, readScontrol } from '../formats/scontrol.ts';
import { AllotError, invalid, unreadable } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { formatSize } from '../model/units.ts';

const CHUNK = 2 ** 16;

/** The text of a file or a pipe, within the limit on its size. */
export function readText(file: string): string {
  try {
    checkFile(file);
    return readAll(file).toString();
  } catch (error) {
    throw error instanceof AllotError ? error : unreadable(file, error);
  }
}

/** Refuses a file that is too large to read, or a device, which may never end. */
export function checkFile(file: string): void {
  const stats = statSync(file);
  if (stats.isCharacterDevice() || stats.isBlockDevice())
    throw invalid('this is a device. Name a file.', { file });
  checkSize(stats.size, file);
}

/** A pipe has no size beforehand, so it is counted as it is read. */
function readAll(file: string): Buffer {
  const descriptor = openSync(file, 'r');
  const buffer = Buffer.allocUnsafe(CHUNK);
  const chunks: Buffer[] = [];
  try {
    for (let size = 0, length; (length = readSync(descriptor, buffer)) > 0;) {
      checkSize((size += length), file);
      chunks.push(Buffer.from(buffer.subarray(0, length)));
    }
    return Buffer.concat(chunks);
  } finally {
    closeSync(descriptor);
  }
}

function checkSize(bytes: number, file: string): void {
  if (bytes > LIMITS.fileBytes)
    throw invalid(`this is larger than the limit of ${formatSize(LIMITS.fileBytes)}.`, { file });
}

export function loadCluster(file: string): Cluster {
  const text = readText(file);
  return readCluster((isScontrol(text) ? readScontrol : readDocument)(text, { file }));
}

export function refuseNextflowConfig(file: string): void {
  if (/(?<!\ballot)\.config$/.test(file))
    throw invalid('this looks like a Nextflow config. Give it with --nextflow-config.', { file });
}
