// The shapes of a package's exports, as the type checker resolves its built declarations.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { API, ElementFlags, SignatureKind, SymbolFlags, TypeFlags } from "typescript/unstable/sync"
import { fieldsOf, membersOf, type Shape, type Surface, unionOf } from "./shape.ts"

const isForeign = (symbol) =>
  symbol?.declarations.length > 0 && symbol.declarations.every(({ path }) => path.includes("/node_modules/"))

/** What a class of ours promises of all that it inherits from Effect's. */
const inherited = ["_tag", "message", "key", "Service"]

/** Unions of other packages, which grow with those. Each is told by one of its members. */
const foreignUnions = [
  { name: "NodeJS.Signals", sign: '"SIGWINCH"', member: /^"SIG/ },
  { name: "Duration.Input", sign: "`${number} millis`", member: /^`\$\{number\} |Infinity"$|^DurationObject$/ },
]

const withForeignUnions = (shapes: Array<Shape>): Array<Shape> =>
  foreignUnions.reduce(
    (all, { name, sign, member }) =>
      all.includes(sign) ? [name, ...all.filter((shape) => typeof shape !== "string" || !member.test(shape))] : all,
    shapes,
  )

/** `names` has the keys of the exported types, by type id. A type that contains itself refers to its key. */
const describer = (checker, names: Map<number, string>) => {
  const known = new Map<number, Shape>()
  const open = new Set<number>()
  const typeOf = (symbol) => checker.getTypeOfSymbol(symbol)

  const describe = (type): Shape => {
    if (known.has(type.id)) return known.get(type.id)
    if (open.has(type.id)) return names.has(type.id) ? { ref: names.get(type.id) } : "itself"
    open.add(type.id)
    known.set(type.id, describeAnew(type))
    open.delete(type.id)
    return known.get(type.id)
  }

  const describeAnew = (type): Shape => {
    if (type.isErrorType()) throw new Error("The declarations have a type that does not resolve.")
    if (type.isUnionType()) return describeUnion(type.getTypes())
    if (type.isSubstitutionType()) return describe(type.getBaseType())
    if (type.isConditionalType() && type.getAliasSymbol()) {
      return { of: type.getAliasSymbol().name, args: type.getAliasTypeArguments().map(describe) }
    }
    if (!type.isObjectType() && !type.isIntersectionType()) return checker.typeToString(type)
    if (checker.isTupleType(type)) return { of: "Tuple", args: checker.getTypeArguments(type).map(describe) }
    if (["ast", "Type", "Encoded"].every((name) => checker.getPropertyOfType(type, name)) && !isClass(type)) {
      return describeSchema(type)
    }
    const symbol = type.getSymbol()
    // The plugin's view of OpenCode says what the plugin uses, and promises nothing.
    if (symbol?.name === "OpenCode") return "OpenCode"
    if (!isForeign(symbol) || !(symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface)))
      return describeMembers(type)
    const count = type.isTypeReference() ? type.getTarget().getTypeParameters().length : 0
    if (count === 0 || symbol.name === "Uint8Array") return symbol.name
    return { of: symbol.name, args: checker.getTypeArguments(type).slice(0, count).map(describe) }
  }

  const describeUnion = (types): Shape => unionOf(withForeignUnions(types.map(describe).flatMap(membersOf)))

  const isClass = (type) => Boolean(type.getSymbol()?.flags & SymbolFlags.Class)

  const describeSchema = (type): Shape => {
    const [Type, Encoded, fields] = ["Type", "Encoded", "fields"].map((name) => checker.getPropertyOfType(type, name))
    return fieldsOf([
      ...(fields ? [["fields", "Struct.Fields"]] : []),
      ["Type", describe(typeOf(Type))],
      ["Encoded", describe(typeOf(Encoded))],
    ])
  }

  /** The checker gives an optional field an `undefined` of its own, which is not the one that a user may pass. */
  const describeField = (symbol): [string, Shape] => {
    if (symbol.name.startsWith("__@")) return ["[brand]", "unknown"]
    const type = typeOf(symbol)
    if (!(symbol.flags & SymbolFlags.Optional)) return [symbol.name, describe(type)]
    const isMissing = (one) => one.flags & TypeFlags.Undefined && one.id !== checker.getUndefinedType().id
    return [
      `${symbol.name}?`,
      describeUnion((type.isUnionType() ? type.getTypes() : [type]).filter((one) => !isMissing(one))),
    ]
  }

  const describeParameters = (signature) =>
    signature.getParameters().flatMap((parameter, index, all) => {
      const type = typeOf(parameter)
      if (!signature.hasRestParameter || index < all.length - 1) {
        const optional = parameter.valueDeclaration?.resolve().questionToken
        return [[`${index}${optional ? "?" : ""}`, describe(type)]]
      }
      if (!checker.isTupleType(type)) return [["...?", describe(type)]]
      const { elementFlags } = type.getTarget()
      return elementFlags.map((flags, at) => {
        const shape = describe(checker.getTypeArguments(type)[at])
        return flags & ElementFlags.Optional
          ? [`${index + at}?`, unionOf([shape, "undefined"])]
          : [`${index + at}`, shape]
      })
    })

  const describeMembers = (type): Shape => {
    const isOurs = (symbol) => symbol.name !== "prototype" && (!isForeign(symbol) || inherited.includes(symbol.name))
    const properties = checker.getPropertiesOfType(type).filter((symbol) => !isClass(type) || isOurs(symbol))
    const indexes = checker.getIndexInfosOfType(type)
    const calls = [SignatureKind.Call, SignatureKind.Construct]
      .flatMap((kind) => checker.getSignaturesOfType(type, kind))
      .map((signature) => ({
        takes: fieldsOf(describeParameters(signature)),
        gives: describe(checker.getReturnTypeOfSignature(signature)),
      }))
    const fields = fieldsOf([
      ...properties.map(describeField),
      ...indexes.map(({ keyType, valueType }) => [`[${checker.typeToString(keyType)}]?`, describe(valueType)]),
    ])
    return calls.length === 0 ? fields : { ...fields, calls }
  }

  return describe
}

/** The entry points of the package in a folder, each with its declaration file. */
export const entriesOf = (folder: string) => {
  const { name, exports } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
  return Object.entries(exports)
    .filter(([, { types }]) => types)
    .map(([path, { types }]) => ({ entry: name + path.slice(1), file: join(folder, types) }))
}

const withProject = (files: Array<string>, typeRoot: string, use) => {
  const folder = mkdtempSync(join(tmpdir(), "custody-api-"))
  const config = join(folder, "tsconfig.json")
  const strict = { strict: true, exactOptionalPropertyTypes: true }
  const environment = { module: "nodenext", lib: ["es2024"], types: ["node"], typeRoots: [typeRoot] }
  writeFileSync(config, JSON.stringify({ compilerOptions: { ...strict, ...environment }, files }))
  const api = new API({ cwd: folder })
  try {
    return use(api.updateSnapshot({ openProjects: [config] }).getProject(config))
  } finally {
    api.close()
    rmSync(folder, { recursive: true })
  }
}

/** Every export of these entry points, as a value, a type or both, and the names of those with no comment. */
export const declarationsOf = (entries, root: string): { surface: Surface; undocumented: Array<string> } =>
  withProject(
    entries.map(({ file }) => file),
    join(root, "node_modules/@types"),
    ({ program, checker }) => {
      const exported = entries.flatMap(({ entry, file }) =>
        checker
          .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
          .toSorted((a, b) => (a.name < b.name ? -1 : 1))
          .map((alias) => ({
            entry,
            alias,
            symbol: alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias,
          })),
      )
      const meanings = exported.flatMap(({ entry, alias, symbol }) => [
        ...(symbol.flags & SymbolFlags.Type
          ? [[`${entry} type ${alias.name}`, checker.getDeclaredTypeOfSymbol(symbol)]]
          : []),
        ...(symbol.flags & SymbolFlags.Value && !isTypeOnly(alias, checker)
          ? [[`${entry} value ${alias.name}`, checker.getTypeOfSymbol(symbol)]]
          : []),
      ])
      const types = meanings.filter(([key]) => key.includes(" type "))
      const describe = describer(checker, new Map(types.map(([key, type]) => [type.id, key])))
      return {
        surface: Object.fromEntries(meanings.map(([key, type]) => [key, describe(type)])),
        undocumented: exported
          .filter(({ symbol }) => !symbol.getDocumentationComment(checker))
          .map(({ alias }) => alias.name),
      }
    },
  )

/** Whether `export type` hides the value anywhere on the way to its declaration. */
const isTypeOnly = (symbol, checker): boolean => {
  if (!(symbol.flags & SymbolFlags.Alias)) return false
  const node = symbol.declarations[0].resolve()
  return (
    Boolean(node.isTypeOnly || node.parent.parent?.isTypeOnly) ||
    isTypeOnly(checker.getImmediateAliasedSymbol(symbol), checker)
  )
}
