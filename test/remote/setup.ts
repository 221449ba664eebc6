// Runs before each file of the projects that go through a transport. One client keeps the daemon up for the whole file.
import { ManagedRuntime } from "effect"
import { beforeAll } from "vitest"
import { ownRuntimeFolder, through, transport } from "../support/transports.ts"

ownRuntimeFolder()

if (transport === "daemon") {
  beforeAll(async () => {
    const client = ManagedRuntime.make(through("daemon")())
    await client.context()
    return () => client.dispose()
  })
}
