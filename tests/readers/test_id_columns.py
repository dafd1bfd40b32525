"""The default choice of id columns and of the graph's kind."""

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from tests.helpers.input_files import format_rows, read_text_graph
from tests.helpers.reference import list_both_directions, read_stored_edges


@pytest.mark.parametrize(
    "header",
    [
        "user_id,item_id", "userId,movieId", "user_id:token,item_id:token", "USER,ITEM", "uid,iid",
        "customer_id,product_id", "User-ID,ISBN", "reviewerID,asin", "userID,artistID",
        "user_id,beer_id", "author,paper", "drug,disease", ":START_ID(Person),:END_ID(Movie)",
    ],
)  # fmt: skip
def test_names_of_two_entity_types_make_a_bipartite_graph(tmp_path, header):
    rows = [(1, 1), (1, 2), (2, 1)]
    table = pd.DataFrame(rows, columns=header.split(","))
    table.to_parquet(tmp_path / "edges.parquet")
    graphs = [dg.read_edges(table), dg.read_edges(tmp_path / "edges.parquet")]
    for graph in [*graphs, read_text_graph(tmp_path, f"{header}\n{format_rows(rows)}")]:
        assert graph.kind == "bipartite"
        assert read_stored_edges(graph) == rows
    assert dg.read_edges(table, kind="undirected").n_edges == 1


@pytest.mark.parametrize(
    "header",
    [
        "src,dst", "user_id,friend_id", "user1,user2", "follower_id,followee_id", "buyer,seller",
        "employee_id,manager_id", "user_id,followed_user_id", "paper_id,reference_id",
        "gene,protein", "user_id,userid_b", "product_id,related_id",
        ":START_ID(Person),:END_ID(Person)",
    ],
)  # fmt: skip
def test_names_of_one_entity_type_make_an_undirected_graph(header):
    assert dg.read_edges(pd.DataFrame([(1, 2)], columns=header.split(","))).kind == "undirected"


def test_files_can_declare_two_id_spaces(tmp_path):
    graph = read_text_graph(tmp_path, "% bip posweighted\n% 2 2 1\n1 1 5\n2 1 3\n", "out.ratings")
    assert graph.kind == "bipartite"
    assert read_stored_edges(graph) == [(1, 1), (2, 1)]
    assert read_text_graph(tmp_path, "% sym unweighted\n1 2\n", "out.friends").kind == "undirected"


def test_predict_exports_links_only_for_existing_users(tmp_path, capsys):
    ratings = np.random.default_rng(0).integers([30, 200], size=(600, 2))
    (tmp_path / "ratings.csv").write_text(f"userId,movieId\n{format_rows(ratings)}")
    assert main(["predict", str(tmp_path / "ratings.csv"), str(tmp_path / "links.csv")]) == 0
    links = pd.read_csv(tmp_path / "links.csv")
    assert set(links.src) == set(ratings[:, 0])
    assert set(links.dst) <= set(ratings[:, 1])
    summary = capsys.readouterr().err
    assert "'userId', 'movieId'" in summary
    assert "bipartite" in summary


@pytest.mark.parametrize(
    ("header", "expected_columns"),
    [
        ("t_dat,customer_id,article_id", ["customer_id", "article_id"]),
        ("order_id,customer_id,product_id", ["customer_id", "product_id"]),
        ("review_id,user_id,business_id,stars", ["user_id", "business_id"]),
        ("order_id,product_id,quantity", ["order_id", "product_id"]),
        ("Interaction ID,Gene A,Gene B", ["Gene A", "Gene B"]),
        ("subject,predicate,object", ["subject", "object"]),
        ("txn_id,sender,receiver", ["sender", "receiver"]),
        ("user,item,start,end", ["user", "item"]),
        ("who,whom,lat1,lat2", ["who", "whom"]),
        ("user_id,friend_id,movie_id", ["user_id", "friend_id"]),
    ],
)
def test_id_columns_are_found_by_name(header, expected_columns):
    names = header.split(",")
    table = pd.DataFrame([range(len(names))], columns=names)
    assert dg.read_edges(table).summary()["columns"] == expected_columns


@pytest.mark.parametrize(
    "header", ["id,x,y", "created_at,x,y", "x,relation,y", "order_id,buyer_id,seller_id"]
)
def test_names_that_contradict_the_first_two_columns_are_errors(header):
    with pytest.raises(dg.GraphonError, match="--columns"):
        dg.read_edges(pd.DataFrame([(1, 2, 3)], columns=header.split(",")))


PAIRS = np.random.default_rng(0).integers(60, size=(200, 2)).tolist()
MATRIX = np.random.default_rng(0).random((8, 8)).round(2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            [(f"n{source}", f"relation{source % 7}", f"n{target}") for source, target in PAIRS],
            "relation",
        ),
        ([(source, "knows", target) for source, target in PAIRS], "relation"),
        ([(source, source % 3, target) for source, target in PAIRS], "relation"),
        (
            [(row, source, 1000 + target) for row, (source, target) in enumerate(PAIRS)],
            "row number",
        ),
        (
            [
                (31_000 + 20 * (row // 3), source, target)
                for row, (source, target) in enumerate(PAIRS)
            ],
            "share ids",
        ),
        (
            [
                (10**9 + 7 * row, source, 1000 + target)
                for row, (source, target) in enumerate(PAIRS)
            ],
            "time",
        ),
        ([("2020-01-01", source, target) for source, target in PAIRS], "dates"),
        ([("a", "b", "from", "to"), ("x", "y", "2020-01-01", "2021-01-01")], "dates"),
        ([(source, 0.5, target) for source, target in PAIRS], "fractions"),
        (MATRIX.tolist(), "matrix"),
        ((MATRIX[:, :5] > 0.5).astype(int).tolist(), "matrix"),
        ([("", *range(8)), *((index, *row) for index, row in enumerate(MATRIX))], "matrix"),
        ([("", "u1", "u2", "u3"), ("a", 1, 2, 0), ("b", 0, 1, 4), ("c", 3, 0, 1)], "matrix"),
        (np.transpose(PAIRS).tolist(), r"shape \(2, 200\)"),
    ],
)
def test_values_that_contradict_the_default_columns_are_errors(tmp_path, rows, cause):
    with pytest.raises(dg.GraphonError, match=f"{cause}.*--columns"):
        read_text_graph(tmp_path, format_rows(rows))


@pytest.mark.parametrize(
    "rows",
    [
        [(source, target, 1 + (source + target) % 5) for source, target in PAIRS],
        [(source, target, source * target % 50) for source, target in sorted(PAIRS)],
        [(source, source + 1, 10**9 + source) for source in range(100)],
        [(source, 0, 1) for source in range(1, 100)],
        [(f"n{source}", f"n{target}", "knows") for source, target in PAIRS],
        [(source, f"artist {target}", source * target % 40) for source, target in PAIRS],
    ],
)
def test_further_columns_do_not_displace_the_first_two(tmp_path, rows):
    graph = read_text_graph(tmp_path, format_rows(rows, "\t"), kind="bipartite")
    assert read_stored_edges(graph) == sorted({row[:2] for row in rows})


def test_later_files_are_read_by_the_first_files_names(tmp_path):
    (tmp_path / "a.csv").write_text("who,whom\n1,2\n")
    (tmp_path / "b.csv").write_text("whom,who\n4,3\n")
    assert read_stored_edges(dg.read_edges(tmp_path, kind="directed")) == [(1, 2), (3, 4)]


def test_commented_header_names_the_id_columns(tmp_path):
    graph = read_text_graph(tmp_path, "#Interaction ID\tGene A\tGene B\n7\t1\t2\n8\t2\t3\n")
    assert read_stored_edges(graph) == list_both_directions([(1, 2), (2, 3)])
