// Attention that stores no scores. A TEAM of invocations takes four queries through the keys,
// keeping their greatest score so far, by which all that it has summed is scaled.
//
// In each turn a member scores four keys and shares their weights. It then adds the values of the
// whole team's keys to its own OWN_QUADS quads of the result's columns.
//
// Where queries are few, as in decoding, a crew of several teams has the same ones. Its teams take
// the keys in turns, share one greatest score, and add up their sums at the end.
//
// Needs: `squares.wgsl`, `lanes.wgsl`, `locate_NAME(batch)` and `NAME(first, row, column)` for the
// query, the key and the value, `locate_result(batch)`, `put(address, value)`, `enter_line(first)`,
// `score(element, product)`, `weigh(element, weight)` and `teams_in_crew()`.
//
// Loops over the four queries rotate them through the first place, so that code is compiled once.

alias Shared = f32;

const GREATEST = 0u;
const SUM = 1u;
const HIDDEN = SIGN | INFINITY;

var<workgroup> weights: array<array<Quad, 4>, INVOCATIONS>;
// By quad and then by query. Indexed only by constants, to stay in registers.
var<private> sums: array<array<Quad, 4>, OWN_QUADS>;
// By query: the crew's greatest score, and the sum of this member's weights.
var<private> most: Quad;
var<private> total: Quad;

struct Team {
    batch: u32,
    query: u32,
    // None, for a team past the last query: it only keeps to the barriers.
    keys: u32,
}

// How many invocations have the same queries.
fn crew() -> u32 {
    return TEAM * teams_in_crew();
}

fn combine(a: f32, b: f32, how: u32) -> f32 {
    return choose(how == SUM, a + b, float_max(a, b));
}

// e^(x - greatest). A hidden score weighs nothing, even while all are hidden.
fn relative(x: f32, greatest: f32) -> f32 {
    return choose(bitcast<u32>(x) == HIDDEN, 0.0, float_exp(keep(x - greatest)));
}

// A row for each query, and a column for each of four keys.
fn products(team: Team, first_key: u32) -> Square {
    let queries = locate_query(team.batch);
    let keys = locate_key(team.batch);
    var sum = Square();
    for (var k = 0u; k < select(0u, p.depth, first_key < team.keys); k += 4u) {
        let count = select(4u, p.depth - k, RAGGED);
        let terms = query(queries, team.query, k);
        let square = first_rows(key(keys, k, first_key), count);
        sum.x = add_products(sum.x, first_terms(terms.x, count), square);
        sum.y = add_products(sum.y, first_terms(terms.y, count), square);
        sum.z = add_products(sum.z, first_terms(terms.z, count), square);
        sum.w = add_products(sum.w, first_terms(terms.w, count), square);
    }
    return sum;
}

// Shares the weights of four keys for each query, and scales the sums to any new greatest score.
fn share_weights(team: Team, first_key: u32, invocation: u32) {
    var rows = products(team, first_key);
    var shrink: Quad;
    for (var i = 0u; i < 4u; i++) {
        let first = (team.batch * p.queries + min(team.query + i, p.queries - 1u)) * p.length;
        let keys = select(0u, team.keys, team.query + i < p.queries);
        enter_line(first);
        var row = Quad(from_bits(HIDDEN));
        var greatest = most.x;
        @each(j, 4) {
            if first_key + j < keys {
                row[j] = score(first + first_key + j, rows.x[j]);
            }
            greatest = float_max(greatest, row[j]);
        }
        greatest = across_lanes(greatest, GREATEST, invocation, crew(), 1u);
        shrink = Quad(shrink.yzw, relative(most.x, greatest));
        var sum = total.x * shrink.w;
        @each(j, 4) {
            row[j] = relative(row[j], greatest);
            sum += row[j];
            if first_key + j < keys {
                row[j] = weigh(first + first_key + j, row[j]);
            }
        }
        weights[invocation][i] = row;
        rows = Square(rows.y, rows.z, rows.w, rows.x);
        most = Quad(most.yzw, greatest);
        total = Quad(total.yzw, sum);
    }
    @each(quad, OWN_QUADS) {
        @each(i, 4) {
            sums[quad][i] *= shrink[i];
        }
    }
}

fn add_values(team: Team, start: u32, invocation: u32) {
    let values = locate_value(team.batch);
    for (var k = start; k < min(start + 4u * TEAM, team.keys); k += 4u) {
        let rows = weights[invocation / TEAM * TEAM + (k - start) / 4u];
        @each(quad, OWN_QUADS) {
            let column = 4u * (quad * TEAM + invocation % TEAM);
            if column < p.columns {
                let square = first_rows(value(values, k, column), team.keys - k);
                @each(i, 4) {
                    sums[quad][i] = add_products(sums[quad][i], rows[i], square);
                }
            }
        }
    }
}

// Where the greatest score is not finite, the separate ops give NaN.
fn store(team: Team, invocation: u32) {
    let first = locate_result(team.batch);
    for (var i = 0u; i < 4u; i++) {
        let sum = across_lanes(total.x, SUM, invocation, crew(), 1u);
        let stores = team.query + i < p.queries && invocation % crew() < TEAM;
        let columns = select(0u, p.columns, stores);
        for (var quad = 0u; quad < OWN_QUADS; quad++) {
            var own = Quad();
            @each(place, OWN_QUADS) {
                own = select(own, sums[place][0], place == quad);
            }
            for (var j = 0u; j < select(0u, 4u, crew() > TEAM); j++) {
                own = Quad(own.yzw, across_lanes(own.x, SUM, invocation, teams_in_crew(), TEAM));
            }
            let left = 4u * (quad * TEAM + invocation % TEAM);
            for (var column = left; column < min(left + 4u, columns); column++) {
                let mean = float_div(own.x, sum);
                let result = choose(magnitude(most.x) < INFINITY, mean, from_bits(NAN));
                let address = first + (team.query + i) * p.row_step + column * p.column_step;
                put(address, choose(p.length == 0u, 0.0, result));
                own = own.yzwx;
            }
        }
        @each(quad, OWN_QUADS) {
            sums[quad] = array(sums[quad][1], sums[quad][2], sums[quad][3], sums[quad][0]);
        }
        most = most.yzwx;
        total = total.yzwx;
    }
}

fn work(group: u32, invocation: u32) {
    let first_query = 4u * (group % p.down * (INVOCATIONS / TEAM) + invocation / crew());
    let team = Team(group / p.down, first_query, select(0u, p.length, first_query < p.queries));
    most = Quad(from_bits(HIDDEN));
    for (var start = 0u; start < p.length; start += 4u * crew()) {
        let member = invocation % crew();
        share_weights(team, start + 4u * member, invocation);
        workgroupBarrier();
        add_values(team, start + 4u * TEAM * (member / TEAM), invocation);
        workgroupBarrier();
    }
    store(team, invocation);
}
