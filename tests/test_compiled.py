from automed.compiled import compiled


def test_a_function_is_compiled_even_where_nothing_can_be_stored(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])

    @compiled()
    def doubled(value):
        return 2 * value

    assert doubled(4) == 8
    assert doubled.signatures and doubled.stats.cache_path is None
