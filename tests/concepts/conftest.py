import pytest

from dyme.concepts.lists import read_list
from dyme.concepts.resolver import Resolver


@pytest.fixture(scope="session")
def listed():
    """The hierarchy of a CSV text."""
    return lambda text: read_list(text.encode(), "list.csv").hierarchy


@pytest.fixture(scope="session")
def resolver(listed):
    return Resolver(
        listed(
            """brand,series,character,aliases,kind,match
            Disney,The Lion King,Simba,Симба|辛巴,,
            ,,Timon,,,
            ,,Scar,,,context
            ,Beauty and the Beast,Belle,,,context
            ,,Gaston,,,
            ,Mickey Mouse Clubhouse,Mickey Mouse,Micky Maus|Микки Маус|ميكي ماوس|มิกกี้เมาส์,,
            ,,Minnie Mouse,,,
            ,Arendelle,Elsa,エルサ,,
            Nintendo,Pokémon,Pikachu,피카츄|ピカチュウ|⚡🐭,,
            DC,,Batman,Dark Knight,,
            DC,,Wonder Woman,,,
            DC,,Shazam!,,,
            Marvel,,Spider-Man,Человек-паук,,
            Lucasfilm,,Yoda,ヨーダ,,
            Lucasfilm,,Obi-Wan Kenobi,,,
            Lucasfilm,,R2-D2,,,
            Hanna-Barbera,,Tom and Jerry,,,
            Perrault,,Caperucita Roja,,,
            ADAGP,,Vincent van Gogh,,style,
            ,,Claude Monet,,style,
            ,,Alphonse Mucha,,style,
            ,,J. M. W. Turner,,style,
            CAA,,Barack Obama,,person,
            ,,Elon Musk,,person,
            """
        )
    )
