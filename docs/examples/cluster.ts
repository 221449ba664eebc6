// Commands as the steps of a durable workflow. If a runner dies, its command's tree ends and another runs that step again.
//   node cluster.ts DATABASE runner PORT
//   node cluster.ts DATABASE submit NAME COMMAND…
// It needs Node 24, and the packages that it imports. The runners authenticate nobody, so keep their ports private.
import { NodeClusterSocket, NodeRuntime } from "@effect/platform-node"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { Console, Effect, Layer, Option, Schema } from "effect"
import { ClusterWorkflowEngine, RunnerAddress } from "effect/cluster"
import { Activity, Workflow } from "effect/workflow"
import { layer, Shell } from "effect-custody"

const [filename, role, portOrName, ...commands] = process.argv.slice(2)

const Steps = Workflow.make("Steps", {
  payload: { name: Schema.String, commands: Schema.Array(Schema.String) },
  success: Schema.Array(Schema.String),
  error: Schema.String,
  idempotencyKey: ({ name }) => name,
})

/** An activity's outcome is stored under its name, so a step whose outcome is stored does not run again. */
const step = (command: string, index: number) =>
  Activity.make({
    name: `step ${index}`,
    success: Schema.String,
    error: Schema.String,
    execute: Shell.use((shell) => shell.string(command)).pipe(Effect.mapError(({ message }) => message)),
  })

// The others take over a dead runner's work when its locks expire. These times are shorter than the defaults.
const times = { shardLockExpiration: 10_000, refreshAssignmentsInterval: 500, entityMessagePollInterval: 1000 }

const runner = Effect.suspend(() => {
  const runnerAddress = Option.some(RunnerAddress.make("127.0.0.1", Number(portOrName)))
  const cluster = NodeClusterSocket.layer({ shardingConfig: { ...times, runnerAddress } })
  const steps = Steps.toLayer(({ commands }) => Effect.forEach(commands, step)).pipe(
    Layer.provide([layer(), Layer.provide(ClusterWorkflowEngine.layer, cluster)]),
  )
  return Effect.provide(Effect.andThen(Console.log("The runner is up."), Effect.never), steps)
})

const submit = Steps.execute({ name: portOrName, commands }).pipe(
  Effect.flatMap((outputs) => Console.log(outputs.join("\n"))),
  Effect.provide(
    Layer.provide(ClusterWorkflowEngine.layer, NodeClusterSocket.layer({ clientOnly: true, shardingConfig: times })),
  ),
)

Effect.gen(function* () {
  yield* role === "runner" ? runner : submit
}).pipe(Effect.provide(SqliteClient.layer({ filename, busyTimeout: "30 seconds" })), NodeRuntime.runMain)
