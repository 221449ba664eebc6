// Runs inside the daemon. On SIGUSR2 it writes the daemon's memory to the file that `SOAK_MEMORY_FILE` names.
import { renameSync, writeFileSync } from "node:fs"
import { ownMemory } from "./memory.ts"

const file = process.env.SOAK_MEMORY_FILE

process.on("SIGUSR2", async () => {
  writeFileSync(`${file}.new`, JSON.stringify(await ownMemory()))
  renameSync(`${file}.new`, `${file}`)
})
