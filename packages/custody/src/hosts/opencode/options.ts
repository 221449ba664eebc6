import { Effect, Schema } from "../../effect.ts"
import { between } from "../../agent/tools/tool.ts"
import { longestKeepMs } from "../../agent/hosting.ts"
import { EngineChoice } from "../../model/options.ts"

const orElse = <S extends Schema.Top>(schema: S, value: S["Encoded"]): Schema.withDecodingDefaultKey<S> =>
  Schema.withDecodingDefaultKey<S>(Effect.succeed(value))(schema)

const PluginOptions = Schema.Struct({
  engine: orElse(EngineChoice, "auto"),
  leftovers: orElse(Schema.Literals(["adopt", "stop"]), "adopt"),
  releaseSharedDaemons: orElse(Schema.Boolean, false),
  // The host gives its plugins 10 seconds in all to unload, and a stop can take a second more than its grace.
  graceMs: orElse(between(0, 5000), 5000),
  typing: orElse(Schema.Literals(["check", "ask", "strict"]), "check"),
  onTimeout: orElse(Schema.Literals(["stop", "background"]), "stop"),
  maxMemory: Schema.optionalKey(between(16 * 1024 * 1024, Number.MAX_SAFE_INTEGER)),
  unattended: orElse(Schema.Boolean, true),
  secretEnv: orElse(Schema.Array(Schema.NonEmptyString), []),
  outputBytes: orElse(between(256, 1024 * 1024), 50 * 1024),
  maxTerminals: orElse(between(1, 4096), 256),
  keepForMs: orElse(between(0, longestKeepMs), 0),
  showJobs: orElse(Schema.Boolean, false),
  wrap: orElse(Schema.Array(Schema.String), []),
  logDir: Schema.optionalKey(Schema.NonEmptyString),
})

/** The plugin's `options` in `opencode.json`, with the defaults filled in. */
export type PluginOptions = typeof PluginOptions.Type

/** A misspelt option is an error: ignoring `typing` would leave the user with less protection than was asked for. */
export const decodeOptions = (given: unknown): Effect.Effect<PluginOptions, Schema.SchemaError> =>
  Schema.decodeUnknownEffect(PluginOptions)(given ?? {}, { onExcessProperty: "error", errors: "all" })
