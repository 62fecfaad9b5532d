import {
  type BinaryOperationNode,
  type CastNode,
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  ExpressionWrapper,
  Kysely,
  PrimitiveValueListNode,
  type RawBuilder,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
} from "kysely";
import type { TextsInParts } from "../../../kernel/store/queries.js";
import type { Database } from "../../../kernel/store/store.js";
import { type Connection, JsonList } from "./connection.js";

/** A statement may have 100 KB, so a longer list than this is one parameter. */
const LISTED_VALUES = 32;

class Compiler extends SqliteQueryCompiler {
  protected override visitBinaryOperation(node: BinaryOperationNode): void {
    const list = node.rightOperand;
    if (!PrimitiveValueListNode.is(list) || list.values.length <= LISTED_VALUES) {
      super.visitBinaryOperation(node);
      return;
    }
    this.visitNode(node.leftOperand);
    this.append(" ");
    this.visitNode(node.operator);
    this.append(" (select value from json_each(");
    this.appendValue(new JsonList(list.values));
    this.append("))");
  }

  /** For `wholeText`, the only cast that the server makes. Past 2 MB the platform fails the statement. */
  protected override visitCast({ expression }: CastNode): void {
    const column = new ExpressionWrapper(expression);
    const whole = sql`case typeof(${column}) when 'blob' then (
      select group_concat(_body, '' order by _part)
      from (select id as _id, part as _part, body as _body from _long_text_parts) where _id = ${column}
    ) else ${column} end`;
    this.visitNode(whole.toOperationNode());
  }
}

class Adapter extends SqliteAdapter implements TextsInParts {
  anyPart(
    column: RawBuilder<unknown>,
    test: (text: RawBuilder<unknown>) => RawBuilder<boolean>,
  ): RawBuilder<boolean> {
    // The inner names have underscores, so that none hides a name in `column`.
    return sql`case typeof(${column}) when 'blob' then exists (
      select 1 from (
        select one.id as _id, one.body || coalesce(next.body, '') as _text from _long_text_parts as one
        left join _long_text_parts as next on next.id = one.id and next.part = one.part + 1
      ) where _id = ${column} and ${test(sql`_text`)}
    ) else ${test(column)} end`;
  }

  bytesOf(column: RawBuilder<unknown>): RawBuilder<number | null> {
    return sql`case typeof(${column}) when 'blob'
      then (select _bytes from (select id as _id, bytes as _bytes from _long_texts) where _id = ${column})
      else octet_length(${column}) end`;
  }
}

/** Kysely on the connection. `use` decides when a statement may run. */
export function kyselyOn(use: <T>(work: (connection: Connection) => T) => T | Promise<T>): Database {
  const statements: DatabaseConnection = {
    executeQuery: async <Row>({ sql, parameters }: CompiledQuery) => ({
      rows: await use((connection) => connection.all<Row>(sql, parameters)),
    }),
    streamQuery() {
      throw new Error("No query may stay open while others use the connection.");
    },
  };
  return new Kysely({
    dialect: {
      createAdapter: () => new Adapter(),
      createQueryCompiler: () => new Compiler(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => statements }),
    },
  });
}
