import type { Effect, Scope } from "effect"
import type { CommandOptions, LeftoverAction, LeftoverPolicy } from "../model/options.ts"
import type { Spec, Tree } from "../engine/Engine.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { JobInfo } from "../model/Result.ts"

/** All that is decided about a job before it starts. Times are milliseconds, and `Infinity` means never. */
export interface Plan extends Pick<CommandOptions, "name" | "owner" | "key" | "stdin" | "onOutput"> {
  readonly kind: JobInfo["kind"]
  /** Redacted, for people. */
  readonly command: string
  /** What two starts with one key must agree on. */
  readonly identity: string
  readonly spec: Spec
  readonly timeout: number
  readonly idleTimeout: number
  readonly linger: number
  readonly leftovers: LeftoverAction | LeftoverPolicy
  readonly secrets: Secrets
  /** Set unless the output is UTF-8 already. */
  readonly transcode: string | undefined
  readonly withBytes: boolean
  /**
   * For an adapter that reads and writes the tree itself. It runs as soon as the tree exists, in the tree's scope, and
   * the job manages the tree that it gives. Outputs that it leaves out are neither read nor logged.
   */
  readonly attach?: ((tree: Tree) => Effect.Effect<Tree, never, Scope.Scope>) | undefined
}
