/** JSON Schemas of what users write. Where a function reads a value, it says here what it takes. */
import { z } from 'zod';

export type Shape = z.core.JSONSchema.BaseSchema;

/** By the function, which survives the copies that zod makes of a schema. */
const rewrites = new WeakMap<object, (derived: Shape) => Shape>();

/** `rewrite` is given what zod derived for the schema that begins with this transform. */
export function describeInput(transform: z.core.$ZodType, rewrite: (derived: Shape) => Shape): void {
  rewrites.set((transform as z.core.$ZodTransform)._zod.def.transform, rewrite);
}

/** Corrects, in place, the shape that zod derived for what `zodSchema` takes. */
export function describeWritten(zodSchema: z.core.$ZodTypes, jsonSchema: Shape): void {
  const { def } = zodSchema._zod;
  const first = def.type === 'pipe' ? (def.in as z.core.$ZodTypes)._zod.def : def;
  const rewrite = first.type === 'transform' ? rewrites.get(first.transform) : undefined;
  if (rewrite) {
    const { description: _description, ...derived } = jsonSchema;
    for (const key of Object.keys(derived)) delete jsonSchema[key];
    Object.assign(jsonSchema, rewrite(derived));
  }
  // A field that a function checks looks optional from outside.
  if (!(zodSchema instanceof z.ZodObject)) return;
  const fields = Object.entries(zodSchema.shape as Record<string, z.ZodType>);
  jsonSchema.required = fields.filter(([, field]) => !field.safeParse(undefined).success).map(([name]) => name);
}

export function jsonSchemaOf(schema: z.ZodType): Shape {
  return z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema }) => describeWritten(zodSchema, jsonSchema),
  });
}
