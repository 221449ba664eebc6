// `#internal`: what the fake engine, the soak and the build need of core beyond its public names. Node resolves that
// name only inside this package, so nothing here is a promise to users.
export { errnoOf } from "./common/errno.ts"
export { listProc, readProc } from "./common/procfs.ts"
export { Pulse } from "./common/Pulse.ts"
export type * from "./engine/Engine.ts"
export { makeNodeEngine } from "./engine/node/index.ts"
export { binaryPathFor } from "./engine/binary.ts"
export { afterKill } from "./job/manager/stopTree.ts"
export { Machine, realMachine } from "./job/Machine.ts"
