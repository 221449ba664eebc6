// Prints the record of a release: node test/release/api/record.ts > test/release/VERSION/api.json
import { resolve } from "node:path"
import { root } from "../../support/machine.ts"
import { surfaceOf } from "./surface.ts"

const { surface } = await surfaceOf(resolve(process.argv[2] ?? root))
const lines = Object.entries(surface).map(([key, shape]) => `${JSON.stringify(key)}:${JSON.stringify(shape)}`)
console.log(`{\n${lines.join(",\n")}\n}`)
