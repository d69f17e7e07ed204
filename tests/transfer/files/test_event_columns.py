import pytest


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user_id,item_id,event_type,user_session,event_id\nann,tea,VIEW,s1,e1", ("view", "s1", "e1")),
        ("ann,tea,view,1970-01-02", ("view", None, None)),
        ("user,item,what\nann,tea,click", ("click", None, None)),
        ("customer,product,Order No\nann,tea,17", (None, "17", None)),
        ("Name,Email,Lineitem quantity,Lineitem sku,Id\n#1001,ann,2,tea,5001", (None, "#1001", None)),
        ("session_id,item_id\ns1,tea", (None, None, None)),
        ("order_id,product\n17,tea", (None, "17", None)),
        ("user,item,type,session\nann,tea", (None, None, None)),
    ],
)
def test_the_type_session_and_id_are_found(read, content, expected):
    assert read(content, events=True).frame.select("type", "session", "id").rows() == [expected]


def test_only_a_purchase_or_a_return_may_be_negative(read):
    outcome = read("user,item,type,qty\na,x,buy,-2\na,x,refund,-3\na,x,view,-1\na,x,view,1", events=True)
    assert outcome.frame.select("type", "rating").rows() == [("return", 2), ("refund", 3), ("view", 1)]
    assert outcome.bad_lines == [4]


def test_a_session_follows_the_rules_of_an_id(read):
    outcome = read(f"user,item,session\na,x,s\nb,x,s\n,x,{'s' * 257}", events=True)
    assert "session id is over 256" in outcome.report.errors[0].reason


def test_a_file_of_ratings_leaves_such_columns_unread(read):
    assert read("user,item,rating,type,session\na,x,4,film,s").frame.rows() == [("a", "x", 4, None)]
