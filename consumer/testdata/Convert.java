import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads lines of a key, a tab and a value as a sink connector would get them, and prints some fields. */
public class Convert {
    public static void main(String[] args) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            String[] record = line.split("\t");
            Map<?, ?> verdict = (Map<?, ?>) convert(record[1], false);
            Map<?, ?> origin = (Map<?, ?>) verdict.get("origin");
            System.out.printf("%s %s %b %d%n", (String) convert(record[0], true), verdict.get("kind"), (Boolean) verdict.get("withhold"), (Long) origin.get("offset"));
        }
    }

    static Object convert(String text, boolean isKey) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "false"), isKey);
        return converter.toConnectData("verdicts", text.getBytes(StandardCharsets.UTF_8)).value();
    }
}
