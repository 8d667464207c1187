import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.postgresql.PGResultSetMetaData;

/** pgjdbc against the objects of sample.sql and an empty table `notes`. test_jdbc.py runs this in Berlin's zone. */
final class Checks {
    interface Check {
        void run(Connection connection) throws SQLException;
    }

    interface Action {
        void run() throws SQLException;
    }

    public static void main(String[] arguments) {
        List<Check> checks = List.of(
            Checks::catalogsAndSchemas, Checks::tables, Checks::columns, Checks::keysAndIndexes, Checks::typeInfo,
            Checks::privileges, Checks::resultMetaData, Checks::textThenBinary, Checks::timeZone, Checks::fetchSize,
            Checks::batches, Checks::queryTimeout, Checks::isolation, Checks::readOnly);
        var failed = false;
        for (var check : checks) {
            try (var connection = connect()) {
                check.run(connection);
            } catch (SQLException | RuntimeException | AssertionError error) {
                error.printStackTrace();
                failed = true;
            }
        }
        System.exit(failed ? 1 : 0);
    }

    static void catalogsAndSchemas(Connection connection) throws SQLException {
        var database = connection.getMetaData();
        equal("PostgreSQL", database.getDatabaseProductName());
        equal(true, rows(database.getCatalogs()).contains("logmill"));
        expect(rows(database.getSchemas(), "TABLE_SCHEM"),
            "information_schema", "lookup", "pg_catalog", "public", "system");
        equal("public", connection.getSchema());
        connection.setSchema("lookup");
        expect(query(connection, "SELECT count(*) FROM statuses"), "2");
        equal(63, database.getMaxColumnNameLength());
        equal(true, database.getSQLKeywords().contains("ilike"));
    }

    static void tables(Connection connection) throws SQLException {
        var tables = connection.getMetaData().getTables(null, "public", "%", new String[] {"TABLE", "VIEW"});
        expect(rows(tables, "TABLE_NAME", "TABLE_TYPE", "REMARKS"),
            "hits|TABLE|Requests to the site", "notes|TABLE|null", "errors|VIEW|Failed requests");
    }

    static void columns(Connection connection) throws SQLException {
        var columns = connection.getMetaData().getColumns(null, "public", "hits", "%");
        expect(rows(columns, "ORDINAL_POSITION", "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE", "REMARKS"),
            "1|ts|timestamptz|93|null", "2|path|text|12|null", "3|status|int4|4|HTTP status", "4|bytes|int8|-5|null",
            "5|seconds|float8|8|null", "6|cost|numeric|2|null", "7|cached|bool|-7|null", "8|expires|timestamp|93|null",
            "9|dt|date|91|null");
        var cost = connection.getMetaData().getColumns(null, "public", "hits", "cost");
        expect(rows(cost, "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "COLUMN_DEF", "IS_AUTOINCREMENT"),
            "10|2|YES|null|NO");
    }

    static void keysAndIndexes(Connection connection) throws SQLException {
        var database = connection.getMetaData();
        expect(rows(database.getPrimaryKeys(null, "public", "hits")));
        expect(rows(database.getImportedKeys(null, "public", "hits")));
        expect(rows(database.getExportedKeys(null, "public", "hits")));
        expect(rows(database.getIndexInfo(null, "public", "hits", false, true)));
        expect(rows(database.getBestRowIdentifier(null, "public", "hits", 0, true)));
        expect(rows(database.getFunctions(null, "public", "%")));
        expect(rows(database.getProcedures(null, "public", "%")));
    }

    static void typeInfo(Connection connection) throws SQLException {
        var missing = new ArrayList<>(
            List.of("bool|-7", "int8|-5", "numeric|2", "text|12", "timestamptz|93", "_int4|2003"));
        missing.removeAll(rows(connection.getMetaData().getTypeInfo(), "TYPE_NAME", "DATA_TYPE"));
        expect(missing);
    }

    static void privileges(Connection connection) throws SQLException {
        var database = connection.getMetaData();
        var onTable = rows(database.getTablePrivileges(null, "public", "hits"), "GRANTEE", "PRIVILEGE", "GRANTOR");
        equal(true, onTable.contains("admin|INSERT|admin"));
        expect(onTable.stream().filter(row -> row.startsWith("reader")).toList(), "reader|SELECT|admin");
        var onColumn = rows(database.getColumnPrivileges(null, "public", "hits", "path"), "GRANTEE", "PRIVILEGE");
        equal(true, onColumn.contains("admin|SELECT"));
    }

    static void resultMetaData(Connection connection) throws SQLException {
        var statement = connection.prepareStatement("SELECT cost AS price, status + 1 FROM hits WHERE ts > ?");
        equal("timestamptz", statement.getParameterMetaData().getParameterTypeName(1));
        var result = statement.getMetaData();
        equal(List.of("price", "numeric", 10, 2),
            List.of(result.getColumnLabel(1), result.getColumnTypeName(1), result.getPrecision(1), result.getScale(1)));
        equal("hits", result.getTableName(1));
        equal("cost", result.unwrap(PGResultSetMetaData.class).getBaseColumnName(1));
        equal(ResultSetMetaData.columnNullable, result.isNullable(1));
        equal(List.of("?column?", "int4", ""),
            List.of(result.getColumnLabel(2), result.getColumnTypeName(2), result.getTableName(2)));
    }

    /** From its fifth run a statement is named, and after that its results are binary. */
    static void textThenBinary(Connection connection) throws SQLException {
        List<Object> hit = List.of(
            OffsetDateTime.parse("2026-03-01T10:00Z"), "/", 200, 5_000_000_000L, 0.25, new BigDecimal("1.50"), true,
            LocalDateTime.parse("2026-04-01T00:00:00.5"), LocalDate.parse("2026-03-01"));
        var statement = connection.prepareStatement("""
            SELECT *, ARRAY[status, NULL] AS codes FROM hits
            WHERE ts = ? AND path = ? AND status = ? AND bytes = ? AND seconds = ? AND cost = ? AND cached = ?
                AND expires = ? AND dt = ? AND status = ANY(?)""");
        for (var run = 1; run <= 8; run++) {
            for (var column = 1; column <= hit.size(); column++) {
                statement.setObject(column, hit.get(column - 1));
            }
            statement.setObject(10, new int[] {200, 301});
            var result = statement.executeQuery();
            equal(true, result.next());
            for (var column = 1; column <= hit.size(); column++) {
                equal(hit.get(column - 1), result.getObject(column, hit.get(column - 1).getClass()));
            }
            equal(Arrays.asList(200, null), Arrays.asList((Integer[]) result.getArray("codes").getArray()));
            if (run == 1 || run == 8) {
                equal(run == 1 ? 0 : 1, result.getMetaData().unwrap(PGResultSetMetaData.class).getFormat(1));
            }
        }
    }

    static void timeZone(Connection connection) throws SQLException {
        var statement = connection.prepareStatement("SELECT ts::text AS wall FROM hits WHERE ts >= ? ORDER BY ts");
        statement.setTimestamp(1, Timestamp.valueOf("2026-03-02 00:00:00"));
        expect(rows(statement.executeQuery()), "2026-03-02 00:30:00+01", "2026-03-02 01:15:00+01");
    }

    static void fetchSize(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        var statement = connection.createStatement();
        statement.setFetchSize(2);
        var numbers = "SELECT n FROM generate_series(1, 5) AS numbers(n) ORDER BY n";
        var result = statement.executeQuery(numbers);
        expect(query(connection, "SELECT 'between fetches'"), "between fetches");
        expect(rows(result), "1", "2", "3", "4", "5");
        statement.setMaxRows(3);
        expect(rows(statement.executeQuery(numbers)), "1", "2", "3");
    }

    static void batches(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        var insert = connection.prepareStatement("INSERT INTO notes VALUES (6 / ?, 'batch')");
        addBatches(insert, 1, 2, 3);
        equal("[1, 1, 1]", Arrays.toString(insert.executeBatch()));
        var savepoint = connection.setSavepoint();
        addBatches(insert, 6, 0);
        fails("22012", insert::executeBatch);
        connection.rollback(savepoint);
        connection.commit();
        expect(query(connection, "SELECT id FROM notes WHERE body = 'batch' ORDER BY id"), "2", "3", "6");
    }

    static void queryTimeout(Connection connection) throws SQLException {
        var statement = connection.createStatement();
        statement.setQueryTimeout(1);
        var endless = "SELECT max(n % 7) FROM generate_series(1, 1000000000000000) AS numbers(n)";
        fails("57014", () -> statement.execute(endless));
        equal(true, connection.isValid(0));
    }

    static void isolation(Connection connection) throws SQLException {
        equal(Connection.TRANSACTION_REPEATABLE_READ, connection.getTransactionIsolation());
        connection.setAutoCommit(false);
        for (var level : List.of(Connection.TRANSACTION_READ_COMMITTED, Connection.TRANSACTION_REPEATABLE_READ)) {
            connection.setTransactionIsolation(level);
            equal(level, connection.getTransactionIsolation());
            var count = "SELECT count(*) FROM notes WHERE body = 'level " + level + "'";
            expect(query(connection, count), "0");
            try (var other = connect()) {
                other.createStatement().execute("INSERT INTO notes VALUES (0, 'level " + level + "')");
            }
            expect(query(connection, count), level == Connection.TRANSACTION_READ_COMMITTED ? "1" : "0");
            connection.commit();
        }
    }

    static void readOnly(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        fails("25006", () -> connection.createStatement().execute("INSERT INTO notes VALUES (0, 'refused')"));
    }

    static Connection connect() throws SQLException {
        var url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/logmill";
        return DriverManager.getConnection(url, "admin", System.getenv("PGPASSWORD"));
    }

    static void addBatches(PreparedStatement statement, int... values) throws SQLException {
        for (var value : values) {
            statement.setInt(1, value);
            statement.addBatch();
        }
    }

    static List<String> query(Connection connection, String sql) throws SQLException {
        return rows(connection.createStatement().executeQuery(sql));
    }

    /** Each row's named columns joined by `|`, or its first column if none is named. */
    static List<String> rows(ResultSet result, String... columns) throws SQLException {
        var rows = new ArrayList<String>();
        while (result.next()) {
            var values = new ArrayList<String>();
            for (var column : columns) {
                values.add(result.getString(column));
            }
            rows.add(values.isEmpty() ? result.getString(1) : String.join("|", values));
        }
        return rows;
    }

    static void expect(List<String> rows, String... expected) {
        equal(List.of(expected), rows);
    }

    static void fails(String sqlState, Action action) {
        try {
            action.run();
        } catch (SQLException error) {
            equal(sqlState, error.getSQLState());
            return;
        }
        throw new AssertionError("expected the error " + sqlState);
    }

    static void equal(Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) {
            throw new AssertionError("expected " + expected + ", got " + actual);
        }
    }
}
