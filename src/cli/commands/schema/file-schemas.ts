import { clusterFileSchema } from '../../../formats/cluster-file/schema.ts';
import { jsonSchemaOf } from '../../../formats/json-schema.ts';
import { scenarioSchema } from '../../../formats/workloads/scenario-schema.ts';
import { arraySpecSchema, jobSpecSchema } from '../../../service/job-file.ts';
import { configSchema } from '../../../config/schema.ts';
import type { FileKind } from './schema.ts';

const FILES = {
  cluster: [clusterFileSchema, 'cluster file', '^(x-|\\$schema$)'],
  scenario: [scenarioSchema, 'scenario', '^(x-|\\$schema$)'],
  config: [configSchema, 'configuration', '^(x-|\\$schema$)'],
  job: [jobSpecSchema, 'job file', '^\\$schema$'],
  array: [arraySpecSchema, 'array file', '^\\$schema$'],
} as const;

export function schemaText(kind: FileKind): string {
  const [schema, title, ownKeys] = FILES[kind];
  const whole = { title: `vmshift ${title}`, ...jsonSchemaOf(schema), patternProperties: { [ownKeys]: {} } };
  return `${JSON.stringify(whole)}\n`;
}
