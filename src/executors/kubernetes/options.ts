// What a config, a task and a plugin may tell the Kubernetes executor.
import { z } from 'zod';
import { listOf, timeLimit, word } from '../../model/schema.ts';
import { HOUR, MINUTE } from '../../model/units.ts';

const name = word.pipe(
  z.string().regex(/^[a-z\d]([a-z\d.-]*[a-z\d])?$/, 'must be of lowercase letters, digits and -.'),
);
const map = z.record(z.string(), z.json());

/** A volume as a pod has it, with the fields of its mount beside its source. */
const volume = z
  .looseObject({
    mountPath: word,
    subPath: word.optional(),
    readOnly: z.boolean().optional(),
  })
  .refine(
    // The API server would take it for an emptyDir, and what a task wrote there would be lost.
    ({ mountPath, subPath, readOnly, name, ...source }) => Object.keys(source).length === 1,
    'needs one source, as in persistentVolumeClaim: { claimName: data }.',
  );

const toleration = z.strictObject({
  key: z.string().optional(),
  operator: z.enum(['Equal', 'Exists']).optional(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.int().optional(),
});

const perJob = {
  namespace: name.optional(),
  serviceAccount: name.optional(),
  volumes: listOf(volume).default([]),
  tolerations: listOf(toleration).default([]),
  limitCpus: z.boolean().optional(),
  pod: z.strictObject({ metadata: map.optional(), spec: map.optional() }).optional(),
};

export const jobSchema = z.strictObject(perJob);

export const kubernetesSchema = z.strictObject({
  ...perJob,
  context: word.optional(),
  image: word.optional(),
  sharedFiles: z.boolean().default(false),
  fit: z.boolean().default(true),
  maxJobs: z.int().min(1).default(100),
  priorityClasses: z.record(z.string(), z.number()).optional(),
  gpuResource: word.default('nvidia.com/gpu'),
  gpuTypeLabel: word.default('nvidia.com/gpu.product'),
  gpuMemoryLabel: word.default('nvidia.com/gpu.memory'),
  stuckTimeout: timeLimit.default(15 * MINUTE),
  queueTimeout: timeLimit.default(24 * HOUR),
});

/** The executor's options. docs/guides/kubernetes.md describes them. */
export type Settings = z.output<typeof kubernetesSchema>;

/** What may differ from job to job: `executorOptions.kubernetes`. */
export type JobOptions = z.output<typeof jobSchema>;
